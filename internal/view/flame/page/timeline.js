// When each stack ran or waited, as timeline.go writes it. Times are nanoseconds since the recording began.

/**
 * A wait that is far longer than is usual for its thread.
 * @typedef {object} Stall
 * @property {number} stack
 * @property {number} track
 * @property {number} start
 * @property {number} length
 * @property {string} text who waited, and where
 */
/**
 * @typedef {object} TimelineData
 * @property {number} step
 * @property {number} from
 * @property {number} to
 * @property {number} origin when time 0 was, in milliseconds since 1970
 * @property {Stall[]} [stalls] the longest first
 */
/** @typedef {(stack: number, start: number, length: number, amount: number, count: number) => void} Visit */

class Timeline {
  /**
   * @param {Profile} profile
   * @param {TimelineData} data
   */
  constructor(profile, data) {
    this.profile = profile;
    this.data = data;
  }

  /**
   * Visits all that a track recorded. What lies within one step has the length 0.
   * @param {number} index
   * @param {Visit} visit
   */
  walk(index, visit) {
    const {moments = [], spans = [], first, worth} = this.profile.data.tracks[index];
    for (let at = 0, stack = first; at < moments.length; stack++) {
      for (let left = moments[at++], steps = 0; left > 0; left--, at += 3) {
        steps += moments[at];
        visit(stack, steps * this.data.step, 0, moments[at + 1] * Math.floor(worth) + moments[at + 2], moments[at + 1]);
      }
    }
    for (let at = 0; at < spans.length; at += 5) visit(spans[at], spans[at + 1], spans[at + 2], spans[at + 3], spans[at + 4]);
  }

  /**
   * Adds what each stack has in a range. A long wait gives the part of it that lies there.
   * @param {number} index
   * @param {Span} range
   * @param {Amounts} into
   */
  addRange(index, {from, to}, {amounts, counts}) {
    // What was recorded just after the nominal end belongs to the last step.
    const limit = to < this.data.to ? to : Infinity;
    this.walk(index, (stack, start, length, amount, count) => {
      const part = length ? (Math.min(start + length, limit) - Math.max(start, from)) / length : Number(from <= start && start < limit);
      if (part <= 0) return;
      amounts[stack] += Math.round(amount * part);
      counts[stack] += count;
    });
  }

  /**
   * Adds up some stacks of some tracks in each cell of a grid. A long wait is shared among the cells that it spans.
   * @param {number[]} tracks
   * @param {Uint8Array} wanted a flag for each stack
   * @param {Grid} grid
   */
  byCell(tracks, wanted, grid) {
    const cells = new Float64Array(grid.count);
    // The cells that a wait fills are not visited one by one: the change of rate is noted at both ends, and summed below.
    const rateChanges = new Float64Array(grid.count + 1);
    for (const track of tracks) {
      this.walk(track, (stack, start, length, amount) => {
        if (!wanted[stack]) return;
        const [first, last] = [grid.cellAt(start), grid.cellAt(start + length)];
        if (first === last) return void (cells[first] += amount);
        const rate = amount / length;
        cells[first] += rate * (grid.startOf(first + 1) - start);
        cells[last] += rate * (start + length - grid.startOf(last));
        rateChanges[first + 1] += rate;
        rateChanges[last] -= rate;
      });
    }
    let rate = 0;
    return cells.map((amount, cell) => Math.round(amount + (rate += rateChanges[cell]) * grid.cell));
  }
}

/** Cuts a timeline into cells. Time runs down each column, and then on to the next. */
class Grid {
  static minColumnWidth = 4;

  /**
   * Chooses the shortest columns that fit a width. They last 1, 2 or 5 times a power of ten steps.
   * @param {TimelineData} timeline
   * @param {number} width
   */
  constructor({step, from, to}, width) {
    const fits = (/** @type {number} */ steps) => (to - from) / (steps * step) <= Math.max(width / Grid.minColumnWidth, 1);
    let steps = 1;
    while (!fits(steps)) steps *= String(steps)[0] === '2' ? 2.5 : 2;
    this.rows = steps <= 20 ? steps : String(steps)[0] === '2' ? 20 : 25;
    /** How long a cell lasts. */
    this.cell = step * steps / this.rows;
    this.from = from;
    this.to = to;
    this.count = Math.max(Math.ceil((to - from) / this.cell), 1);
    this.columns = Math.ceil(this.count / this.rows);
    this.width = width;
    this.cellWidth = width / this.columns;
    this.cellHeight = Math.max(Math.floor(50 / this.rows), 4);
  }

  /** @param {number} time */
  cellAt(time) {
    return this.clamp(Math.floor((time - this.from) / this.cell));
  }

  /** @param {number} cell */
  clamp(cell) {
    return Math.min(Math.max(cell, 0), this.count - 1);
  }

  /** @param {number} cell */
  startOf(cell) {
    return this.from + cell * this.cell;
  }

  /**
   * Returns the time of two cells and all between them.
   * @param {number} a
   * @param {number} b
   * @returns {Span}
   */
  spanOf(a, b = a) {
    return {from: this.startOf(Math.min(a, b)), to: Math.min(this.startOf(Math.max(a, b) + 1), this.to)};
  }

  /**
   * Returns the first and the last cell that a span touches.
   * @param {Span} span
   */
  cellsOf({from, to}) {
    return [this.cellAt(from), this.cellAt(to - 1)];
  }
}

/**
 * Makes one stall of those that are mostly at the same time, as when threads queue for one lock, and keeps the longest.
 * The wait that ended first speaks for the others, since it is the one that the culprit woke.
 * @param {Stall[]} stalls the longest first
 * @param {number} limit
 */
function joinStalls(stalls, limit) {
  const end = (/** @type {Stall} */ {start, length}) => start + length;
  /** @type {Stall[][]} */
  const groups = [];
  for (const stall of stalls) {
    const group = groups.find(([longest]) => Math.min(end(longest), end(stall)) - Math.max(longest.start, stall.start) >= longest.length / 2);
    if (group) group.push(stall);
    else if (groups.length < limit) groups.push([stall]);
  }
  return groups.map(group => {
    const first = group.reduce((a, b) => end(b) < end(a) ? b : a);
    return group.length === 1 ? first : {...first, text: `${first.text}, with ${formatCount(group.length - 1, 'more wait')} at that time`};
  }).sort((a, b) => b.length - a.length);
}
