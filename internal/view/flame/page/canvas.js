// Lays boxes out and draws those in sight. A flame grows up from its root; callers hang down from theirs.

const rowHeight = 17;
const minWidth = 0.6;
const textInset = 3;
/** How much of its colour a waker's or a holder's box keeps. */
const hollowAlpha = 0.25;
/** How many rows of a graph's trunk stay in sight when it has to scroll, and how wide a box of the trunk is. */
const contextRows = 3;
const trunkShare = 0.9;

/** @typedef {{clientX: number, clientY: number}} Point */
/** @typedef {{box: Box, x: number, width: number}} Placed */
/**
 * @typedef {object} Pen
 * @property {CanvasRenderingContext2D} context
 * @property {string} ink
 * @property {string} paper
 * @property {string} wakerInk
 * @property {string} font
 * @property {number} charWidth
 * @property {CanvasPattern} waiting
 */

class Canvas {
  /** @param {Tree} tree */
  constructor(tree) {
    this.scroller = byId('scroller');
    this.canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
    this.tree = tree;
    this.focus = tree.root;
    /** @type {Placed[][]} What is wide enough to draw, by depth, from left to right. */
    this.rows = [];
    /** @type {Box | null} */
    this.selected = null;
    /** @type {Uint8Array | null} */
    this.matches = null;
    /** @type {Set<Box>} The boxes of the stall that the heat map describes. */
    this.stalled = new Set();
    /** @type {'light' | 'dark'} */
    this.theme = 'light';
    this.height = 0;
    /** The font that the canvas has. */
    this.font = '';
  }

  /** Fits the boxes to the window, and keeps the graph's distance from its root as scrolled. */
  layOut() {
    const {scroller, tree} = this;
    const fromRoot = tree.inverted ? scroller.scrollTop : this.height - scroller.scrollTop - scroller.clientHeight;
    const width = scroller.clientWidth;
    const scale = width / this.focus.width;
    this.rows = this.focus.width ? this.focus.path().map(box => [{box, x: 0, width}]) : [];
    for (let row = this.rows.at(-1) ?? []; row.length;) {
      /** @type {Placed[]} */
      const next = [];
      for (let {box, x} of row) {
        for (const child of tree.children(box)) {
          if (child.width * scale >= minWidth) next.push({box: child, x, width: child.width * scale});
          x += child.width * scale;
        }
      }
      if (next.length) this.rows.push(next);
      row = next;
    }
    this.height = Math.max(this.rows.length * rowHeight, scroller.clientHeight);
    this.canvas.style.height = `${scroller.clientHeight}px`;
    byId('extent').style.height = `${this.height}px`;
    byId('empty').hidden = this.rows.length > 0;
    // A scroll bar that came or went has changed the width.
    if (scroller.clientWidth < width) this.layOut();
    this.scrollFromRoot(Math.max(fromRoot, 0));
  }

  /** Shows as many leaves as fit, at the cost of the callers of a zoom, or else of a trunk that all stacks share. */
  scrollToFocus() {
    const isTrunk = (/** @type {Placed} */ {box}) => box.width >= trunkShare * this.focus.width;
    const depth = this.focus.parent ? this.focus.depth : this.rows.findIndex(row => !row.some(isTrunk));
    this.scrollFromRoot(Math.max(depth - contextRows, 0) * rowHeight);
  }

  /** @param {number} pixels */
  scrollFromRoot(pixels) {
    this.scroller.scrollTop = this.tree.inverted ? pixels : this.height - this.scroller.clientHeight - pixels;
  }

  /**
   * Returns where a row's top is on the canvas.
   * @param {number} depth
   */
  top(depth) {
    return (this.tree.inverted ? depth * rowHeight : this.height - (depth + 1) * rowHeight) - Math.round(this.scroller.scrollTop);
  }

  /**
   * Scrolls just enough to show a box, and some rows on both sides of it.
   * @param {Box} box
   */
  reveal(box, rowsAround = 0) {
    const [top, margin] = [this.top(box.depth), rowsAround * rowHeight];
    this.scroller.scrollTop += Math.min(top - margin, 0) + Math.max(top + rowHeight + margin - this.scroller.clientHeight, 0);
  }

  /**
   * Scrolls to the widest match, if any is wide enough to draw.
   * @param {Search} search
   */
  revealMatch(search) {
    const boxes = this.rows.flat().map(({box}) => box).filter(({fn}) => search.functions[fn]);
    if (boxes.length) this.reveal(boxes.sort(byProminence)[0], contextRows);
  }

  /** @param {Box} box */
  placeOf(box) {
    return this.rows[box.depth]?.find(placed => placed.box === box);
  }

  /** @param {Point} point */
  boxAt({clientX, clientY}) {
    const {left, top} = this.canvas.getBoundingClientRect();
    const rows = Math.floor((clientY - top - this.top(0)) / rowHeight);
    const x = clientX - left;
    return this.rows[this.tree.inverted ? rows : -rows]?.find(placed => placed.x <= x && x < placed.x + placed.width)?.box ?? null;
  }

  /**
   * Returns the window's coordinates of a box's middle.
   * @param {Placed} placed
   */
  middle({box, x, width}) {
    const {left, top} = this.canvas.getBoundingClientRect();
    return {clientX: left + x + width / 2, clientY: top + this.top(box.depth) + rowHeight / 2};
  }

  draw() {
    const {canvas, scroller} = this;
    canvas.width = Math.round(scroller.clientWidth * devicePixelRatio);
    canvas.height = Math.round(scroller.clientHeight * devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    const {color, fontSize, fontFamily} = getComputedStyle(canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = this.font = `${fontSize} ${fontFamily}`;
    const pen = {
      context, ink: color, font: context.font, charWidth: context.measureText('m').width,
      paper: getComputedStyle(document.body).backgroundColor,
      wakerInk: colourOfLook(this.tree.profile.data, 'wokenBy', 'heldBy')?.[this.theme] ?? color,
      waiting: /** @type {CanvasPattern} */ (context.createPattern(stripes(this.theme), 'repeat')),
    };
    this.rows.forEach((row, depth) => {
      const y = this.top(depth);
      if (y > -rowHeight && y < scroller.clientHeight) row.forEach(placed => this.drawBox(pen, placed, y));
    });
  }

  /**
   * @param {Pen} pen
   * @param {Placed} placed
   * @param {number} y
   */
  drawBox({context, ink, paper, wakerInk, font, charWidth, waiting}, placed, y) {
    const {box} = placed;
    const {profile} = this.tree;
    const snap = (/** @type {number} */ x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
    const x = snap(placed.x);
    const width = Math.max(snap(placed.x + placed.width) - x - (placed.width > 3 ? 1 : 0), 1 / devicePixelRatio);
    const matched = this.matches?.[box.fn];
    const func = profile.data.functions[box.fn];
    const hollow = isHollow(func);
    const alpha = matched ? 1 : this.matches ? 0.35 : box.depth < this.focus.depth ? 0.55 : 1;
    context.globalAlpha = hollow ? alpha * hollowAlpha : alpha;
    context.fillStyle = fillOf(this.tree, box, this.theme);
    context.fillRect(x, y, width, rowHeight - 1);
    context.globalAlpha = alpha;
    if (hollow) {
      context.strokeStyle = wakerInk;
      context.lineWidth = 0.6;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1, 0), rowHeight - 2);
    }
    const off = box.off + box.oldOff;
    if (off && !func.look) {
      const hatched = width * off / (off + box.on + box.oldOn);
      context.fillStyle = waiting;
      context.fillRect(x + width - hatched, y, hatched, rowHeight - 1);
    }
    if (this.stalled.has(box)) {
      context.globalAlpha = 1;
      context.fillStyle = stallColour[this.theme];
      context.fillRect(x, y + rowHeight - 2, width, 2);
    }
    if ((matched && width > 6) || box === this.selected) {
      context.globalAlpha = 1;
      context.strokeStyle = ink;
      context.lineWidth = box === this.selected ? 2 : 1;
      context.strokeRect(x + 0.5, y + 0.5, width - 1, rowHeight - 2);
    }

    const room = Math.floor((width - 2 * textInset) / charWidth);
    if (room < 3) return;
    context.globalAlpha = Math.min(context.globalAlpha + 0.25, 1);
    context.fillStyle = isMarker(func) ? paper : hollow ? wakerInk : ink;
    // Setting a font is slow, and most boxes have the plain one.
    const wantedFont = isMarker(func) ? `bold ${font}` : hollow ? `italic ${font}` : font;
    if (wantedFont !== this.font) context.font = this.font = wantedFont;
    context.fillText(func.name.length > room ? `${func.name.slice(0, room - 1)}…` : func.name, x + textInset, y + 12, width - textInset);
    // Where code enters a module or a binary, say which, for those who cannot go by colour.
    const home = profile.home(func);
    const entered = box.parent && profile.home(profile.data.functions[box.parent.fn]) !== home;
    if (entered && func.name.length + home.length + 2 <= room && func.name !== `[${home}]` && !func.name.startsWith(`${home}+`)) {
      context.globalAlpha *= 0.62;
      context.fillText(home, x + width - textInset - home.length * charWidth, y + 12);
    }
  }
}
