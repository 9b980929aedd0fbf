// The page's data, as page.go writes it, and its stacks unpacked into flat arrays.

/** @typedef {{light: string, dark: string}} Colour */
/** @typedef {{name: string, unit: string}} Measure */
/** @typedef {{name: string, kind: string, description?: string, owns: number[], frame: number}} Module */
/** @typedef {{name: string, module: number, binary?: string, colour: number, look?: Look}} Func */
/** @typedef {'handOver' | 'wokenBy' | 'waker'} Look */
/** @typedef {{fn: number, module: number, source?: string, inlined?: boolean}} Frame */
/** @typedef {{seconds: number, grain: number}} Side */
/** @typedef {{old: Side, new: Side}} Sides */
/** @typedef {{firstOld: number, sigmas: number, sides: Record<string, Sides>}} Diff */
/**
 * @typedef {object} Weighing
 * @property {string} value cpu, off-cpu or wall
 * @property {Measure} measure
 * @property {string} title
 * @property {string} headline
 * @property {number} whole what shares are shares of
 * @property {{module: number, self: string, total: string}[]} [legend]
 */
/**
 * @typedef {object} PageData
 * @property {string[][]} metadata
 * @property {string[]} [warnings]
 * @property {string} [index]
 * @property {string} value
 * @property {Weighing[]} values
 * @property {Diff} [diff]
 * @property {Module[]} modules
 * @property {Colour[]} colours
 * @property {Func[]} functions
 * @property {Frame[]} frames the first is the root of every graph
 * @property {number[]} stacks
 * @property {Record<number, [number, number]>} [cpuOnly] the samples and CPU time that a stack's wall time leaves out
 */

/** Where each number lies in a stack's run. The frames that it does not share follow these. */
const Column = {process: 0, module: 1, interrupted: 2, samples: 3, on: 4, off: 5, shared: 6, added: 7, frames: 8};

class Profile {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.functionOf = Int32Array.from(data.frames, frame => frame.fn);
    const numbers = data.stacks;
    const runs = [];
    const starts = [0];
    for (let at = 0; at < numbers.length; at += Column.frames + numbers[at + Column.added]) {
      starts.push(starts[runs.length] + numbers[at + Column.shared] + numbers[at + Column.added]);
      runs.push(at);
    }
    this.count = runs.length;
    this.runs = Int32Array.from(runs);
    /** Stack s is frames[starts[s]] up to frames[starts[s + 1]], the root first. */
    this.starts = Int32Array.from(starts);
    this.frames = new Int32Array(starts[this.count]);
    runs.forEach((run, stack) => {
      let to = starts[stack];
      for (let i = 0; i < numbers[run + Column.shared]; i++) this.frames[to++] = this.frames[starts[stack - 1] + i];
      for (let i = 0; i < numbers[run + Column.added]; i++) this.frames[to++] = numbers[run + Column.frames + i];
    });
    /** Where each stack's own frames end, and those of its waker begin. */
    this.ownEnds = this.starts.slice(1).map((end, stack) => {
      while (end > starts[stack] && isWakers(data.functions[this.functionOf[this.frames[end - 1]]])) end--;
      return end;
    });
  }

  /**
   * @param {number} stack
   * @param {number} column
   */
  get(stack, column) {
    return this.data.stacks[this.runs[stack] + column];
  }

  /**
   * Returns a test for the stacks in a module's total.
   * @param {Module} module
   * @returns {(stack: number) => boolean}
   */
  passesThrough(module) {
    const owned = Uint8Array.from(this.data.frames, frame => Number(module.owns.includes(frame.module)));
    return stack => module.owns.includes(this.get(stack, Column.module)) ||
      this.hasFrame(stack, owned, this.get(stack, Column.interrupted));
  }

  /**
   * Reports whether one of a stack's own frames is wanted.
   * @param {number} stack
   * @param {Uint8Array} wanted a flag for each frame
   * @param {number} skip how many frames to pass over at the root
   */
  hasFrame(stack, wanted, skip) {
    for (let i = this.starts[stack] + skip; i < this.ownEnds[stack]; i++) {
      if (wanted[this.frames[i]]) return true;
    }
    return false;
  }

  /**
   * Reports whether one of the frames of a stack's waker is wanted.
   * @param {number} stack
   * @param {Uint8Array} wanted a flag for each frame
   */
  wakerHasFrame(stack, wanted) {
    for (let i = this.ownEnds[stack]; i < this.starts[stack + 1]; i++) {
      if (wanted[this.frames[i]]) return true;
    }
    return false;
  }

  /**
   * Names the module of kernel code and the binary of user code.
   * @param {Func} func
   */
  home(func) {
    return func.binary ?? this.data.modules[func.module]?.name ?? '';
  }

  /**
   * Flags the functions whose name holds a text, or matches it as a regular expression. Lower case matches both cases.
   * @param {string} query
   */
  search(query) {
    const anyCase = query === query.toLowerCase();
    /** @type {RegExp | undefined} */
    let pattern;
    try {
      pattern = new RegExp(query, anyCase ? 'i' : '');
    } catch {
      // Names such as (*T).Run are searched for as they are.
    }
    return Uint8Array.from(this.data.functions, ({name}, index) =>
      Number(index > 0 && ((anyCase ? name.toLowerCase() : name).includes(query) || !!pattern?.test(name))));
  }
}
