// What each stack weighs under a view's value, labels and ranges of time.

/** The weight of some stacks. In a difference the amounts are rates, and on and off are those of the new side. */
class Sum {
  width = 0;
  on = 0;
  off = 0;
  oldOn = 0;
  oldOff = 0;
  onCount = 0;
  offCount = 0;

  /**
   * @param {Slice} slice
   * @param {number} stack
   */
  add(slice, stack) {
    this.width += slice.width[stack];
    this.on += slice.on[stack];
    this.off += slice.off[stack];
    this.oldOn += slice.oldOn[stack];
    this.oldOff += slice.oldOff[stack];
    this.onCount += slice.onCounts[stack];
    this.offCount += slice.offCounts[stack];
  }
}

/** @typedef {{amounts: Float64Array, counts: Float64Array}} Amounts One of each for each stack. */

class Slice {
  /**
   * @param {Profile} profile
   * @param {Timeline | undefined} timeline
   * @param {View} view
   */
  constructor(profile, timeline, view) {
    const {data, count} = profile;
    this.profile = profile;
    this.timeline = timeline;
    this.weighing = data.values.find(({value}) => value === view.value) ?? data.values[0];
    const {on, off} = this.weighing;
    const [plain, striped] = [this.read(on, view.range), this.read(off, view.range)];
    this.on = plain.amounts;
    this.onCounts = plain.counts;
    this.off = striped.amounts;
    this.offCounts = striped.counts;
    this.oldOn = this.read(view.baseline ? on : -1, view.baseline).amounts;
    this.oldOff = this.read(view.baseline ? off : -1, view.baseline).amounts;

    const sideOf = (/** @type {Span} */ {from, to}) => ({seconds: (to - from) / 1e9, grain: (data.tracks[on]?.worth ?? 0) * 1e9 / (to - from)});
    const sides = view.range && view.baseline ? {old: sideOf(view.baseline), new: sideOf(view.range)} : data.diff?.sides[view.value];
    /** What a differential graph needs to compare the value that it shows. */
    this.diff = sides && {sigmas: data.sigmas, per: data.diff?.per ?? 'a second', ...sides};
    if (sides) this.makeRates(sides);

    const meets = profile.meets(view.where);
    this.width = new Float64Array(count);
    /** @type {number[]} The stacks that weigh something and have the wanted labels. */
    this.stacks = [];
    for (let stack = 0; stack < count; stack++) {
      const [before, after] = [this.oldOn[stack] + this.oldOff[stack], this.on[stack] + this.off[stack]];
      this.width[stack] = sides && view.width === 'old' ? before : view.width === 'new' ? after : before + after;
      if (before + after > 0 && meets(stack)) this.stacks.push(stack);
    }
    /** What shares are shares of: as in kprof report, all that passes every filter but the module. */
    this.whole = view.range || view.where.length ? this.stacks.reduce((sum, stack) => sum + this.width[stack], 0) : this.weighing.whole;
  }

  /**
   * Returns a track's amounts, in all or in a range of time. Those of track -1 are zeros.
   * @param {number} index
   * @param {Span | null} range
   * @returns {Amounts}
   */
  read(index, range) {
    const read = {amounts: new Float64Array(this.profile.count), counts: new Float64Array(this.profile.count)};
    const track = this.profile.data.tracks[index];
    if (track && range) {
      this.timeline?.addRange(index, range, read);
    } else if (track) {
      read.amounts.set(track.amounts, track.first);
      read.counts.set(track.counts ?? [], track.first);
    }
    return read;
  }

  /**
   * Divides each side's amounts by its length. In a difference of two files, the old file has stacks of its own.
   * @param {Sides} sides
   */
  makeRates(sides) {
    const firstOld = this.profile.data.diff?.firstOld ?? this.profile.count;
    for (const [before, after] of [[this.oldOn, this.on], [this.oldOff, this.off]]) {
      before.set(after.subarray(firstOld), firstOld);
      after.fill(0, firstOld);
      for (let stack = 0; stack < before.length; stack++) {
        before[stack] /= sides.old.seconds;
        after[stack] /= sides.new.seconds;
      }
    }
  }

  /** Returns the self and the total of each module. */
  byModule() {
    const {charged, passes, data} = this.profile;
    const rows = data.modules.map(module => ({module, self: new Sum(), total: new Sum()}));
    for (const stack of this.stacks) {
      rows[charged[stack]].self.add(this, stack);
      for (const module of passes[stack]) rows[module].total.add(this, stack);
    }
    return rows;
  }
}
