// Draws the heat map: amounts in blue, stalls in orange, and what a search or a module lights up in magenta.

const heatInks = {
  amount: {light: '#2f6fc4', dark: '#5b9cf0'},
  unlit: {light: '#a9b1bd', dark: '#59626f'},
  lit: {light: '#c2189b', dark: '#ff63d8'},
};
/** The room above the cells for the marks of stalls, and below them for the axis. */
const [heatTop, heatBottom] = [9, 16];

/**
 * @typedef {object} Heat
 * @property {Grid} grid
 * @property {Float64Array} amounts one for each cell
 * @property {Float64Array | null} lit the part of each that a search or a module picks
 * @property {Stall[]} stalls the longest first
 */

class HeatPainter {
  /**
   * Sizes and clears the canvas.
   * @param {HTMLCanvasElement} canvas
   * @param {Grid} grid
   * @param {'light' | 'dark'} theme
   */
  constructor(canvas, grid, theme) {
    this.grid = grid;
    this.theme = theme;
    this.bottom = heatTop + grid.rows * grid.cellHeight;
    canvas.style.height = `${this.bottom + heatBottom}px`;
    canvas.width = Math.round(grid.width * devicePixelRatio);
    canvas.height = Math.round((this.bottom + heatBottom) * devicePixelRatio);
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    this.context.scale(devicePixelRatio, devicePixelRatio);
    const {color, fontSize, fontFamily} = getComputedStyle(canvas);
    this.context.font = `${fontSize} ${fontFamily}`;
    this.ink = color;
    this.paper = getComputedStyle(document.body).backgroundColor;
  }

  /**
   * Returns where a cell's left and right edges and its top are, on whole pixels.
   * @param {number} cell
   */
  edgesOf(cell) {
    const {rows, cellWidth, cellHeight} = this.grid;
    const column = Math.floor(cell / rows);
    return {left: Math.round(column * cellWidth), right: Math.round((column + 1) * cellWidth), top: heatTop + cell % rows * cellHeight};
  }

  /**
   * @param {number} first
   * @param {number} last
   * @param {string} colour
   * @param {number} alpha
   */
  fill(first, last, colour, alpha) {
    const {context, grid: {rows, cellHeight}} = this;
    context.fillStyle = colour;
    context.globalAlpha = alpha;
    for (let cell = first; cell <= last; cell += rows - cell % rows) {
      const {left, right, top} = this.edgesOf(cell);
      context.fillRect(left, top, right - left, Math.min(last - cell + 1, rows - cell % rows) * cellHeight);
    }
    context.globalAlpha = 1;
  }

  /**
   * Shades each cell by its part of the greatest. One that is not empty always shows.
   * @param {Float64Array} amounts
   * @param {Colour} ink
   * @param {number} faintest
   * @param {number} strongest
   */
  shade(amounts, ink, faintest, strongest) {
    const most = greatest(amounts);
    amounts.forEach((amount, cell) => amount > 0 && this.fill(cell, cell, ink[this.theme], faintest + (strongest - faintest) * amount / most));
  }

  /** @param {Heat} heat */
  cells({amounts, lit, stalls}) {
    const {context, grid, theme} = this;
    this.fill(0, grid.count - 1, this.ink, 0.05);
    this.shade(amounts, lit ? heatInks.unlit : heatInks.amount, 0.1, lit || stalls.length ? 0.6 : 1);
    if (lit) this.shade(lit, heatInks.lit, 0.35, 1);
    for (const {start, length} of stalls) {
      const [first, last] = grid.cellsOf({from: start, to: start + length});
      const strength = 0.2 + 0.8 * length / stalls[0].length;
      if (!lit) this.fill(first, last, stallColour[theme], strength);
      // One cell is easy to miss, so each stall also has a mark above the map.
      const middle = (this.edgesOf(first).left + this.edgesOf(last).right) / 2;
      context.fillStyle = stallColour[theme];
      context.globalAlpha = strength;
      const size = (heatTop - 1) * Math.sqrt(strength);
      context.fill(new Path2D(`M${middle} ${heatTop - 1}l${-0.6 * size} ${-size}h${1.2 * size}z`));
    }
    context.globalAlpha = 1;
  }

  axis() {
    const {context, grid} = this;
    const columnTime = grid.rows * grid.cell;
    const every = [1, 2, 5, 10, 20, 50, 100].find(columns => columns * grid.cellWidth >= 70 && (columns * columnTime).toString().match(/^[125]0*$/)) ?? 25;
    context.fillStyle = this.ink;
    context.globalAlpha = 0.65;
    for (let column = 0; column < grid.columns; column += every) {
      const {left} = this.edgesOf(column * grid.rows);
      const text = `${grid.startOf(column * grid.rows) / 1e9} s`;
      context.fillRect(left, this.bottom, 1, 4);
      if (left + 3 + context.measureText(text).width < grid.width) context.fillText(text, left + 3, this.bottom + 12);
    }
    context.globalAlpha = 1;
  }

  /**
   * Draws a line around the cells of a span.
   * @param {Span} span
   * @param {number[]} dashes
   */
  outline(span, dashes = []) {
    const {context, grid, bottom} = this;
    const [first, last] = grid.cellsOf(span).map(cell => this.edgesOf(cell));
    const end = last.top + grid.cellHeight;
    const path = new Path2D(first.left === last.left ? `M${first.left} ${first.top}H${first.right}V${end}H${first.left}z` :
      `M${first.left} ${first.top}H${first.right}V${heatTop}H${last.right}V${end}H${last.left}V${bottom}H${first.left}z`);
    for (const [colour, width] of /** @type {const} */ ([[this.paper, 3.5], [this.ink, 1.5]])) {
      context.setLineDash(colour === this.ink ? dashes : []);
      context.strokeStyle = colour;
      context.lineWidth = width;
      context.stroke(path);
    }
  }
}

/** @param {Float64Array} amounts */
function greatest(amounts) {
  return amounts.reduce((most, amount) => Math.max(most, amount), 0);
}
