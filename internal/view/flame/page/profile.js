// The page's data, as page.go writes it, and its stacks unpacked into flat arrays.

/** @typedef {{light: string, dark: string}} Colour */
/** @typedef {{name: string, unit: string}} Measure */
/** @typedef {{name: string, kind: string, description?: string, owns: number[], frame: number}} Module */
/**
 * @typedef {object} Func
 * @property {string} name
 * @property {number} module
 * @property {string} [binary]
 * @property {number} colour
 * @property {Look} [look]
 * @property {string} [label] set if this is no function but a value of that label, which heads a group
 */
/** @typedef {'handOver' | 'wokenBy' | 'waker' | 'heldBy' | 'holder'} Look */
/** @typedef {{fn: number, module: number, source?: string, inlined?: boolean}} Frame */
/** @typedef {{name: string, values: string[]}} Label The first value is the empty one, of the stacks that lack the label. */
/** @typedef {{seconds: number, grain: number}} Side */
/** @typedef {{old: Side, new: Side}} Sides */
/** @typedef {{firstOld: number, per: string, sides: Record<string, Sides>}} Diff */
/**
 * What one event measured.
 * @typedef {object} Track
 * @property {number} first the first stack that has any
 * @property {number[]} amounts one for each stack from there on
 * @property {number[]} [counts] the same
 * @property {string} [noun] what is counted: sample, wait or object
 * @property {number} worth the amount that one sample stands for, or 0 if the amounts are timed and so have no sampling noise
 * @property {number[]} [moments] see timeline.js
 * @property {number[]} [spans] the same
 */
/**
 * @typedef {object} Weighing
 * @property {string} value as --value takes it
 * @property {Measure} measure
 * @property {string} title
 * @property {string} [headline]
 * @property {number} whole what shares are shares of
 * @property {number} all the amount before any filter
 * @property {number} on the track that is drawn plain, or -1
 * @property {number} off the track that is drawn striped, or -1
 * @property {string[]} [notes] what the event cannot see
 */
/**
 * @typedef {object} PageData
 * @property {string[][]} metadata
 * @property {string[]} [warnings]
 * @property {string} [index]
 * @property {{text: string, address: string, current?: boolean}[]} [spans]
 * @property {string} value
 * @property {Weighing[]} values
 * @property {Track[]} tracks
 * @property {number} sigmas
 * @property {Diff} [diff]
 * @property {TimelineData} [timeline]
 * @property {Module[]} modules
 * @property {Colour[]} colours
 * @property {Func[]} functions
 * @property {Frame[]} frames the first is the root of every graph
 * @property {Label[]} labels the first two are process and module
 * @property {number[][]} labelSets each has the index of a value of each label
 * @property {string[]} [droppedLabels] those that would have made the page too large
 * @property {number[]} stacks
 */

/** Where each number lies in a stack's run. The frames that it does not share follow these. */
const Column = {labelSet: 0, interrupted: 1, shared: 2, added: 3, frames: 4};
const [processLabel, moduleLabel] = [0, 1];
/** Stands for the value of a label that a stack lacks. */
const noValue = '[none]';

class Profile {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    /** The frame that heads the group of each value of each label. */
    this.heads = data.labels.map((label, index) => label.values.map(value => this.addHead(label, index, value)));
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
    const frames = this.frames = new Int32Array(starts[this.count]);
    runs.forEach((run, stack) => {
      const shared = numbers[run + Column.shared];
      if (shared) frames.copyWithin(starts[stack], starts[stack - 1], starts[stack - 1] + shared);
      for (let i = 0; i < numbers[run + Column.added]; i++) frames[starts[stack] + shared + i] = numbers[run + Column.frames + i];
    });
    /** Where each stack's own frames end, and those of its waker or of its lock's holder begin. */
    this.ownEnds = this.starts.slice(1).map((end, stack) => {
      while (end > starts[stack] && isOthers(data.functions[this.functionOf[frames[end - 1]]])) end--;
      return end;
    });
    const chargedTo = this.heads[moduleLabel].map(head => data.frames[head].module);
    /** The module that each stack is charged to. */
    this.charged = this.runs.map((_, stack) => chargedTo[this.valueOf(stack, moduleLabel)]);
    /** The modules in whose totals each stack counts. Stacks with the same modules mostly share one list. */
    this.passes = this.listModules();
  }

  /**
   * Returns the frame that heads the stacks with one value of a label. A module has one already, in its colour.
   * @param {Label} label
   * @param {number} index the label's
   * @param {string} value
   */
  addHead(label, index, value) {
    const {modules, functions, frames} = this.data;
    const module = index === moduleLabel && modules.find(({name}) => name === value);
    if (module) {
      functions[frames[module.frame].fn].label = label.name;
      return module.frame;
    }
    const fn = functions.push({name: value || noValue, module: -1, colour: functions[0].colour, label: label.name}) - 1;
    return frames.push({fn, module: -1}) - 1;
  }

  listModules() {
    const {modules} = this.data;
    const moduleOf = Int32Array.from(this.data.frames, frame => frame.module);
    const owners = modules.map((_, owned) => modules.flatMap(({owns}, owner) => owns.includes(owned) ? [owner] : []));
    const seenIn = new Int32Array(modules.length).fill(-1);
    /** @type {Map<string, number[]>} */
    const lists = new Map();
    return Array.from(this.charged, (charged, stack) => {
      const met = [charged];
      seenIn[charged] = stack;
      for (let i = this.starts[stack] + this.get(stack, Column.interrupted); i < this.ownEnds[stack]; i++) {
        const module = moduleOf[this.frames[i]];
        if (module < 0 || seenIn[module] === stack) continue;
        seenIn[module] = stack;
        met.push(module);
      }
      const key = met.join();
      const list = lists.get(key) ?? [...new Set(met.flatMap(module => owners[module]))];
      lists.set(key, list);
      return list;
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
   * Returns the index of the value that a stack has for a label.
   * @param {number} stack
   * @param {number} label
   */
  valueOf(stack, label) {
    return this.data.labelSets[this.get(stack, Column.labelSet)][label];
  }

  /**
   * Returns a test for the stacks in a module's total, which are all of them if no module is named.
   * @param {string} name
   * @returns {(stack: number) => boolean}
   */
  passesThrough(name) {
    const module = this.data.modules.findIndex(candidate => candidate.name === name);
    return stack => !name || this.passes[stack].includes(module);
  }

  /**
   * Returns a test for the stacks whose labels meet some conditions. Of a label's wanted values, any one is enough.
   * @param {Condition[]} conditions
   * @returns {(stack: number) => boolean}
   */
  meets(conditions) {
    const allowed = this.data.labels.map(({name, values}) => values.map(value => allows(conditions, name, value || noValue)));
    const kept = this.data.labelSets.map(set => set.every((value, label) => allowed[label][value]));
    return stack => kept[this.get(stack, Column.labelSet)];
  }

  /**
   * Names the module of kernel code and the binary of user code.
   * @param {Func} func
   */
  home(func) {
    return func.binary ?? this.data.modules[func.module]?.name ?? '';
  }
}

/**
 * Reports whether conditions let a value of a label through.
 * @param {Condition[]} conditions
 * @param {string} label
 * @param {string} value
 */
function allows(conditions, label, value) {
  const own = conditions.filter(condition => condition.label === label);
  const named = own.find(condition => condition.value === value);
  return named ? !named.not : own.every(({not}) => not);
}
