// The heat map above the graph: what it shows for a view, and what is said of its cells.

class HeatMap {
  /** How many stalls are marked at once. */
  static maxStalls = 30;
  /** @type {Heat | null} */
  heat = null;
  /** What the heat was added up for. */
  key = '';
  /** The cell under the pointer or the keyboard's cursor, and the one at which a drag began. Either may be -1. */
  cursor = -1;
  anchor = -1;
  /** Whether the next range is to be compared with the current one. */
  comparing = false;
  showsStalls = true;

  /**
   * @param {App} app
   * @param {Timeline} timeline
   */
  constructor(app, timeline) {
    this.app = app;
    this.timeline = timeline;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId('heat'));
    listenToHeatMap(this);
  }

  /** Adds the cells up again if the view or the window's width asks for it. */
  current() {
    const {app: {profile, view, search, canvas}, timeline} = this;
    const width = this.canvas.clientWidth;
    const key = JSON.stringify([width, view.value, view.where, view.module, view.search, this.showsStalls]);
    if (this.heat && key === this.key) return this.heat;

    const grid = new Grid(timeline.data, width);
    const {on, off} = canvas.tree.slice.weighing;
    const tracks = [on, off].filter(track => track >= 0);
    const [meets, passes] = [profile.meets(view.where), profile.passesThrough(view.module)];
    const kept = Uint8Array.from(profile.runs, (_, stack) => Number(meets(stack)));
    const picked = kept.map((flag, stack) => Number(flag && passes(stack) && (!search || search.own[stack] || search.others[stack])));
    const stalls = this.showsStalls ? joinStalls(this.stalls().filter(({stack}) => picked[stack]), HeatMap.maxStalls) : [];
    this.key = key;
    return this.heat = {grid, stalls, amounts: timeline.byCell(tracks, kept, grid), lit: search || view.module ? timeline.byCell(tracks, picked, grid) : null};
  }

  /** Lists the stalls of the value that is shown. CPU time has those of the off-CPU time, since a stall is a gap in it. */
  stalls() {
    const {data, canvas: {tree: {slice: {weighing}}}} = this.app;
    const tracks = weighing.value === 'cpu' ? data.values.map(({off}) => off) : [weighing.on, weighing.off];
    return (this.timeline.data.stalls ?? []).filter(({track}) => tracks.includes(track));
  }

  /**
   * Returns the longest of the marked stalls that overlap a span.
   * @param {Span | null} span
   */
  stallIn(span) {
    return this.current().stalls.find(({start, length}) => span && start < span.to && span.from < start + length);
  }

  /**
   * Returns the cells that a stall touches, as a span.
   * @param {Stall} stall
   */
  spanOf({start, length}) {
    const {grid} = this.current();
    const [first, last] = grid.cellsOf({from: start, to: start + length});
    return grid.spanOf(first, last);
  }

  /**
   * Shows the graph of a span, or with compare, how that span differs from the current one.
   * @param {Span} span
   * @param {boolean} compare
   */
  pick(span, compare) {
    const {app} = this;
    const baseline = compare || this.comparing ? app.view.baseline ?? app.view.range : null;
    /** @type {Partial<View>} */
    const changes = {range: span, baseline};
    // CPU time has little to say of a range that was drawn around a stall, so the graph turns to the waits.
    const stall = this.stallIn(span);
    const ofWaits = app.data.values.findLast(({off}) => off === stall?.track);
    const {rows, cell} = this.current().grid;
    const isAround = span.to - span.from <= Math.max(20 * (stall?.length ?? 0), 5 * rows * cell);
    if (ofWaits && app.view.value === 'cpu' && !app.valueIsPicked && !baseline && isAround) changes.value = ofWaits.value;
    this.comparing = false;
    app.change(changes);
  }

  show() {
    const {view, canvas: {tree, theme}} = this.app;
    const {grid, amounts, lit, stalls} = this.current();
    const {weighing} = tree.slice;
    this.comparing &&= !!view.range;
    const mark = element('i');
    mark.style.background = `linear-gradient(90deg, transparent, ${heatInks[lit ? 'lit' : 'amount'][theme]})`;
    const most = greatest(lit ?? amounts);
    const cell = `a cell of ${formatAmount(grid.cell, nanoseconds)}`;
    byId('heat-key').replaceChildren(mark, `${lit ? 'lit: ' : ''}${most ? `up to ${formatPhrase(most, weighing)} in ${cell}` : 'nothing'}`);
    byId('stalls').hidden = !this.stalls().length;
    byId('stalls').textContent = !this.showsStalls ? 'Stalls' : stalls.length === HeatMap.maxStalls ? `${stalls.length} longest stalls` : formatCount(stalls.length, 'stall');
    byId('stalls').setAttribute('aria-pressed', String(this.showsStalls));
    byId('compare').toggleAttribute('disabled', !view.range);
    byId('compare').setAttribute('aria-pressed', String(this.comparing));
    byId('heat-note').replaceChildren(...this.note());
    const stall = view.baseline ? undefined : this.stallIn(view.range);
    const boxes = stall && tree.order.includes(stall.stack) ? tree.boxesOf(stall.stack) : [];
    this.app.canvas.stalled = new Set(boxes.filter(({width}) => width < trunkShare * tree.root.width));
    this.draw();
  }

  /** Says what can be done next, or describes the longest stall of the range. */
  note() {
    const {app} = this;
    const {range, baseline, where} = app.view;
    if (this.comparing) return ['Drag over a second range to see how it differs.'];
    if (range && baseline) return [`Old is ${formatSpan(baseline)}, dashed. New is ${formatSpan(range)}.`];
    const stall = this.stallIn(range);
    if (!stall) return [range ? 'Shift-drag over a second range to see how it differs.' : 'Drag over a range to see its graph, or press h.'];
    const note = [element('b', `Stall of ${formatAmount(stall.length, nanoseconds)}`), ` at ${(stall.start / 1e9).toFixed(3)} s: ${stall.text} `];
    const label = ['thread', 'process'].map(name => app.data.labels.findIndex(other => other.name === name)).find(index => index >= 0) ?? processLabel;
    const {name, values} = app.data.labels[label];
    const value = values[app.profile.valueOf(stall.stack, label)] || noValue;
    const hasOthers = app.canvas.tree.order.some(stack => app.profile.valueOf(stack, label) !== app.profile.valueOf(stall.stack, label));
    return hasOthers ? [...note, button(`Only this ${name}`, '', () => app.change({where: keepOnly(where, name, value)}))] : note;
  }

  draw() {
    const {view, canvas: {theme}} = this.app;
    const heat = this.current();
    const painter = new HeatPainter(this.canvas, heat.grid, theme);
    painter.cells(heat);
    painter.axis();
    if (view.baseline) painter.outline(view.baseline, [3, 2]);
    if (view.range) painter.outline(view.range);
    if (this.cursor >= 0) painter.outline(heat.grid.spanOf(this.cursor, this.anchor < 0 ? this.cursor : this.anchor));
  }

  /**
   * Puts the cursor on a cell, and describes that cell or the drag so far.
   * @param {number} cell
   */
  moveTo(cell) {
    const {grid, amounts, lit} = this.current();
    const {weighing} = this.app.canvas.tree.slice;
    this.cursor = grid.clamp(cell);
    this.draw();
    const span = grid.spanOf(this.cursor, this.anchor < 0 ? this.cursor : this.anchor);
    const [first, last] = grid.cellsOf(span);
    const sum = (/** @type {Float64Array} */ cells) => cells.subarray(first, last + 1).reduce((total, amount) => total + amount, 0);
    /** @type {[string, string][]} */
    const rows = [[weighing.title, formatAmount(sum(amounts), weighing.measure)]];
    if (lit) rows.push(['Lit', formatAmount(sum(lit), weighing.measure)]);
    const stall = this.stallIn(span);
    if (stall) rows.push(['Stall', `${formatAmount(stall.length, nanoseconds)}: ${stall.text}`]);
    showTooltip(formatSpan(span), rows, rows.map(row => row.join(' ')).join(', '));
    // The tooltip stays below the map, where it hides no cell.
    moveTooltip({clientX: this.middleOf(this.cursor).clientX, clientY: this.canvas.getBoundingClientRect().bottom - heatBottom});
  }

  leave() {
    this.cursor = this.anchor = -1;
    hideTooltip();
    this.draw();
  }

  /** @param {Point} point */
  cellUnder({clientX, clientY}) {
    const {grid} = this.current();
    const {left, top} = this.canvas.getBoundingClientRect();
    const row = Math.min(Math.max(Math.floor((clientY - top - heatTop) / grid.cellHeight), 0), grid.rows - 1);
    return grid.clamp(Math.floor((clientX - left) / grid.cellWidth) * grid.rows + row);
  }

  /**
   * Returns the window's coordinates of a cell's middle.
   * @param {number} cell
   * @returns {Point}
   */
  middleOf(cell) {
    const {rows, cellWidth, cellHeight} = this.current().grid;
    const {left, top} = this.canvas.getBoundingClientRect();
    return {clientX: left + (Math.floor(cell / rows) + 0.5) * cellWidth, clientY: top + heatTop + (cell % rows + 0.5) * cellHeight};
  }
}
