// The call tree. A box is split into its children only when it is drawn, so the work follows what is on the screen.

/** A frame of the graph: the stacks order[from] up to order[to] of its tree. */
class Box extends Sum {
  /**
   * @param {number} fn
   * @param {Box | null} parent
   * @param {number} depth
   */
  constructor(fn, parent, depth) {
    super();
    this.fn = fn;
    this.parent = parent;
    this.depth = depth;
    this.from = this.to = 0;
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
   * @param {Slice} slice
   * @param {View} view
   */
  constructor(slice, view) {
    const {profile} = slice;
    this.slice = slice;
    this.profile = profile;
    this.inverted = view.view === 'callers';
    /** The frame that each stack is grouped under, or -1. */
    this.heads = new Int32Array(profile.count).fill(-1);
    // Among callers, a process or a thread is the outermost one.
    this.headsLast = this.inverted && (view.group === 'process' || view.group === 'thread');
    this.order = Int32Array.from(slice.stacks.filter(profile.passesThrough(view.module)));
    this.root = new Box(0, null, 0);
    this.root.to = this.order.length;
    const label = profile.data.labels.findIndex(({name}) => name === view.group);
    for (const stack of this.order) {
      if (label >= 0) this.heads[stack] = profile.heads[label][profile.valueOf(stack, label)];
      this.root.add(slice, stack);
    }
    // Scratch space for split.
    this.slots = new Int32Array(profile.data.functions.length).fill(-1);
    this.slotOf = new Int32Array(this.order.length);
  }

  /**
   * Returns the frame that a stack has at a depth of the graph, or -1 past its end.
   * @param {number} stack
   * @param {number} depth from 1
   */
  frameAt(stack, depth) {
    const {starts, ownEnds, frames} = this.profile;
    // Callers begin at the waiter's own leaf, since a waker or a holder was not called by it.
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
   * Lists the boxes that a stack runs through, from the root.
   * @param {number} stack one of the tree's
   */
  boxesOf(stack) {
    const boxes = [];
    for (let box = /** @type {Box | undefined} */ (this.root); box;) {
      boxes.push(box);
      const fn = this.profile.functionOf[this.frameAt(stack, box.depth + 1)];
      box = this.children(box).find(child => child.fn === fn);
    }
    return boxes;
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
      children[slots[fn]].add(this.slice, order[i]);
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
   * Returns the weight of those of a box's stacks that are flagged.
   * @param {Box} box
   * @param {Uint8Array} flags one for each stack
   */
  matched(box, flags) {
    const sum = new Sum();
    for (const stack of this.order.subarray(box.from, box.to)) {
      if (flags[stack]) sum.add(this.slice, stack);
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
      weights.set(frame, (weights.get(frame) ?? 0) + this.slice.width[stack]);
    }
    return [...weights].sort((a, b) => b[1] - a[1]);
  }
}
