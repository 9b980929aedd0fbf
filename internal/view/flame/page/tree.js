// The call tree. A box is split into its children only when it is drawn, so the work follows what is on the screen.

/** A frame of the graph: the stacks order[from] up to order[to] of its tree. */
class Box {
  /**
   * @param {number} fn
   * @param {Box | null} parent
   * @param {number} depth
   */
  constructor(fn, parent, depth) {
    this.fn = fn;
    this.parent = parent;
    this.depth = depth;
    this.from = this.to = 0;
    this.width = this.samples = this.on = this.off = this.oldOn = this.oldOff = 0;
    /** @type {Box[] | null} */
    this.children = null;
  }

  /** Lists the boxes from the root to this one. */
  path() {
    const boxes = [];
    for (let box = /** @type {Box | null} */ (this); box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }
}

class Tree {
  /**
   * @param {Profile} profile
   * @param {View} view
   */
  constructor(profile, view) {
    const {diff, modules, functions} = profile.data;
    this.profile = profile;
    this.inverted = view.view === 'callers';
    this.firstOld = diff?.firstOld ?? profile.count;
    /** What a differential graph needs to compare the value that it shows. */
    this.diff = diff && {sigmas: diff.sigmas, ...diff.sides[view.value]};
    this.cpuOnly = view.value === 'wall' ? profile.data.cpuOnly : undefined;
    this.on = new Float64Array(profile.count);
    this.off = new Float64Array(profile.count);
    this.width = new Float64Array(profile.count);
    /** The frame that each stack is grouped under, or -1. */
    this.heads = new Int32Array(profile.count).fill(-1);
    // Among callers, a process is the outermost one.
    this.headsLast = this.inverted && view.group === 'process';

    const module = modules.find(({name}) => name === view.module);
    const wanted = module ? profile.passesThrough(module) : () => true;
    const order = [];
    this.root = new Box(0, null, 0);
    for (let stack = 0; stack < profile.count; stack++) {
      const side = stack < this.firstOld ? 'new' : 'old';
      const seconds = this.diff?.[side].seconds ?? 1;
      const leftOut = this.cpuOnly?.[stack]?.[1] ?? 0;
      if (view.value !== 'off-cpu') this.on[stack] = (profile.get(stack, Column.on) - leftOut) / seconds;
      if (view.value !== 'cpu') this.off[stack] = profile.get(stack, Column.off) / seconds;
      if (this.on[stack] + this.off[stack] === 0 || !wanted(stack)) continue;
      if (view.width === 'both' || view.width === side) this.width[stack] = this.on[stack] + this.off[stack];
      if (view.group === 'process') this.heads[stack] = profile.get(stack, Column.process);
      if (view.group === 'module') this.heads[stack] = modules[profile.get(stack, Column.module)].frame;
      order.push(stack);
      this.add(this.root, stack);
    }
    this.order = Int32Array.from(order);
    this.root.to = order.length;
    // Scratch space for split.
    this.slots = new Int32Array(functions.length).fill(-1);
    this.slotOf = new Int32Array(order.length);
  }

  /**
   * @param {Box} box
   * @param {number} stack
   */
  add(box, stack) {
    box.width += this.width[stack];
    if (stack >= this.firstOld) {
      box.oldOn += this.on[stack];
      box.oldOff += this.off[stack];
      return;
    }
    box.on += this.on[stack];
    box.off += this.off[stack];
    if (this.on[stack]) box.samples += this.profile.get(stack, Column.samples) - (this.cpuOnly?.[stack]?.[0] ?? 0);
  }

  /**
   * Returns the frame that a stack has at a depth of the graph, or -1 past its end.
   * @param {number} stack
   * @param {number} depth from 1
   */
  frameAt(stack, depth) {
    const {starts, ownEnds, frames} = this.profile;
    // Callers begin at the waiter's own leaf, since a waker was not called by it.
    const length = (this.inverted ? ownEnds[stack] : starts[stack + 1]) - starts[stack];
    const head = this.heads[stack];
    const index = head < 0 || this.headsLast ? depth - 1 : depth - 2;
    if (index < 0 || (this.headsLast && index === length)) return head;
    if (index >= length) return -1;
    return frames[starts[stack] + (this.inverted ? length - 1 - index : index)];
  }

  /** @param {Box} box */
  children(box) {
    return box.children ??= this.split(box);
  }

  /**
   * Sorts a box's stacks by their next function, with a counting sort. Those that end here go last.
   * @param {Box} box
   */
  split(box) {
    const {order, slots, slotOf} = this;
    /** @type {Box[]} */
    const children = [];
    for (let i = box.from; i < box.to; i++) {
      const frame = this.frameAt(order[i], box.depth + 1);
      slotOf[i] = -1;
      if (frame < 0) continue;
      const fn = this.profile.functionOf[frame];
      if (slots[fn] < 0) slots[fn] = children.push(new Box(fn, box, box.depth + 1)) - 1;
      slotOf[i] = slots[fn];
      children[slots[fn]].to++;
      this.add(children[slots[fn]], order[i]);
    }
    let next = box.from;
    for (const child of children) {
      const size = child.to;
      child.from = child.to = next;
      next += size;
      slots[child.fn] = -1;
    }
    order.slice(box.from, box.to).forEach((stack, i) => {
      const slot = slotOf[box.from + i];
      order[slot < 0 ? next++ : children[slot].to++] = stack;
    });
    return children.filter(child => child.width > 0).sort((a, b) => this.compare(a, b));
  }

  /**
   * Orders callers by weight. Orders callees by name, but work before waiting, under which the hatching lies.
   * @param {Box} a
   * @param {Box} b
   */
  compare(a, b) {
    const {functions} = this.profile.data;
    const waiting = (/** @type {Box} */ box) => Math.sign(box.off + box.oldOff) - Math.sign(box.on + box.oldOn);
    return (this.inverted ? b.width - a.width : waiting(a) - waiting(b)) ||
      (functions[a.fn].name < functions[b.fn].name ? -1 : 1);
  }

  /**
   * Returns the weight of a box's stacks that have a flagged function among their own frames, or else among their waker's.
   * @param {Box} box
   * @param {Uint8Array} matches a flag for each function
   */
  matched(box, matches, inWaker = false) {
    const wanted = Uint8Array.from(this.profile.functionOf, fn => matches[fn]);
    const sum = new Box(0, null, 0);
    for (const stack of this.order.subarray(box.from, box.to)) {
      const found = inWaker ? this.profile.wakerHasFrame(stack, wanted) : wanted[this.heads[stack]] || this.profile.hasFrame(stack, wanted, 0);
      if (found) this.add(sum, stack);
    }
    return sum;
  }

  /**
   * Lists the places in a box's function that its stacks were at, the heaviest first.
   * @param {Box} box
   * @returns {[Frame, number][]}
   */
  places(box) {
    /** @type {Map<Frame, number>} */
    const weights = new Map();
    for (const stack of box.parent ? this.order.subarray(box.from, box.to) : []) {
      const frame = this.profile.data.frames[this.frameAt(stack, box.depth)];
      weights.set(frame, (weights.get(frame) ?? 0) + this.width[stack]);
    }
    return [...weights].sort((a, b) => b[1] - a[1]);
  }
}
