// What a query matches. It is text wherever it can be, because names such as [ext4] and operator| are also regexes.

/** @typedef {(func: Func) => boolean} Test */

class Search {
  /**
   * @param {Profile} profile
   * @param {string} query
   */
  constructor(profile, query) {
    this.profile = profile;
    this.query = query;
    /** Lower case matches both cases. */
    this.anyCase = query === query.toLowerCase();
    /** How the query was read, or why it could not be, if that is not as plain text. */
    this.remark = '';
    /** A flag for each function. */
    this.functions = new Uint8Array(profile.data.functions.length);
    for (const [remark, test] of this.readings()) {
      this.functions = Uint8Array.from(profile.data.functions, (func, index) => Number(index > 0 && test(func)));
      if (!this.functions.includes(1)) continue;
      this.remark = remark;
      break;
    }

    const {data, starts, ownEnds, frames, heads} = profile;
    const wanted = Uint8Array.from(profile.functionOf, fn => this.functions[fn]);
    const any = (/** @type {number} */ from, /** @type {number} */ to) => {
      for (let i = from; i < to; i++) if (wanted[frames[i]]) return true;
      return false;
    };
    // A label that matches counts whether or not the graph is grouped by it.
    const labelled = data.labelSets.map(set => set.some((value, label) => wanted[heads[label][value]]));
    /** A flag for each stack that matches by its own frames or labels. */
    this.own = Uint8Array.from(ownEnds, (end, stack) => Number(labelled[profile.get(stack, Column.labelSet)] || any(starts[stack], end)));
    /** A flag for each stack whose waker, or whose lock's holder, matches. */
    this.others = Uint8Array.from(ownEnds, (end, stack) => Number(any(end, starts[stack + 1])));
  }

  /**
   * Yields the ways to read the query, each with its remark. The first that matches anything is taken.
   * @returns {Generator<[string, Test]>}
   */
  * readings() {
    const {profile} = this;
    // A pasted name often comes with a space.
    const query = this.query.trim() || this.query;
    const slashed = /^\/(.+)\/$/.exec(query);
    if (!slashed) {
      const holds = (/** @type {string} */ text) => this.fold(text).includes(query);
      // The kernel prints a frame as name [home], and folded stacks have home`name.
      const {name, home} = (/^(?<name>.+) \[(?<home>[^\]]+)\]$/.exec(query) ?? /^(?<home>[^`]+)`(?<name>.+)$/.exec(query))?.groups ?? {};
      yield ['', func => (hasName(func) && holds(func.name)) || this.isHome(func, query) ||
        (func.label === 'thread' && this.fold(func.name) === query) ||
        (!!name && this.fold(func.name).endsWith(name) && this.isHome(func, home))];
      yield ['', func => !func.label && holds(profile.home(func))];
      yield ['by a label', func => !!func.label && func.module < 0 && holds(func.name)];
      if (/^\[[^\]]*\]$|operator\W+$/.test(query)) return;
    }
    const pattern = this.compile(slashed?.[1] ?? query);
    if (!pattern) return;
    const whole = new RegExp(`^(?:${pattern.source})$`, pattern.flags);
    const remark = slashed ? '' : 'as a regex';
    const isHome = (/** @type {string} */ home) => !!home && (whole.test(home) || whole.test(`[${home}]`));
    yield [remark, func => (hasName(func) && pattern.test(func.name)) || isHome(profile.home(func))];
    yield [remark, func => !func.label && pattern.test(profile.home(func))];
  }

  /**
   * Compiles a regex, or sets the remark to why it is no use. A name in brackets that the page knows stays text.
   * @param {string} source
   */
  compile(source) {
    const known = new Set(this.profile.data.functions.flatMap(func => [func.name, `[${this.profile.home(func)}]`]));
    try {
      const escaped = source.replace(/(?<!\\)\[[^\]]+\]/g, name => known.has(name) ? name.replace(/\W/g, '\\$&') : name);
      const pattern = new RegExp(escaped, this.anyCase ? 'i' : '');
      if (!pattern.test('')) return pattern;
      this.remark = 'as text; as a regex it would match any name';
    } catch (error) {
      this.remark = `as text, and not a regex: ${String(error).split(': ').at(-1)}`;
    }
  }

  /** @param {string} text */
  fold(text) {
    return this.anyCase ? text.toLowerCase() : text;
  }

  /**
   * Reports whether a text names a function's module or binary: ext4, [ext4], a member of shared code, or libc for libc.so.6.
   * @param {Func} func
   * @param {string} text
   */
  isHome(func, text) {
    const module = this.profile.data.modules[func.module]?.name;
    const home = this.fold(this.profile.home(func));
    const bare = text.replace(/^\[(.+)\]$/, '$1');
    // The word user is more likely to mean copy_to_user than all of user code.
    if (bare === 'user') return bare !== text && module === bare;
    return !!home && (home === text || home === bare || home.startsWith(`${bare}.`) || home.split(':').includes(bare));
  }

  /**
   * Lists the matching boxes of a tree, the widest first: those that are drawn, and those of the heaviest stacks.
   * Of a run of matches in one stack, only the first is listed.
   * @param {Canvas} canvas
   */
  boxes({tree, rows}) {
    const maxStacks = 200;
    const {width} = tree.slice;
    const found = new Set(rows.flat().map(({box}) => box));
    const matching = tree.order.filter(stack => this.own[stack] || this.others[stack]);
    for (const stack of matching.sort((a, b) => width[b] - width[a] || a - b).subarray(0, maxStacks)) {
      for (const box of tree.boxesOf(stack)) found.add(box);
    }
    return [...found].filter(box => this.starts(box)).sort(byProminence);
  }

  /**
   * Reports whether a box matches and its parent does not.
   * @param {Box} box
   */
  starts({fn, parent}) {
    return !!this.functions[fn] && !this.functions[parent?.fn ?? 0];
  }
}

/**
 * Reports whether a function's name is searched from the first: that of a frame or of a process, but of no other label.
 * @param {Func} func
 */
function hasName({label}) {
  return !label || label === 'process';
}

/**
 * @param {Box} a
 * @param {Box} b
 */
function byProminence(a, b) {
  return b.width - a.width || a.depth - b.depth || a.from - b.from;
}
