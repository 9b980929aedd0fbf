// The view, and how it is kept in the address's fragment, so that links and the Back button work.

/** @typedef {{label: string, value: string, not: boolean}} Condition */
/** @typedef {{from: number, to: number}} Span In nanoseconds since the recording began. */
/**
 * @typedef {object} View
 * @property {string} value
 * @property {string} view flame or callers
 * @property {string} group the name of a label, or none
 * @property {string} width whose stacks make a differential graph's widths
 * @property {string} theme empty to follow the system
 * @property {string} module
 * @property {string} search
 * @property {string[]} zoom the way from the root to the box that fills the width
 * @property {Condition[]} where
 * @property {Span | null} range
 * @property {Span | null} baseline what the range is compared with
 */
/** @typedef {'value' | 'view' | 'group' | 'width' | 'theme' | 'module'} Choice */

class Address {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    /** @type {Record<Choice, string[]>} What each choice may be, the default first. */
    this.choices = {
      value: [...new Set([data.value, ...data.values.map(({value}) => value)])],
      view: ['flame', 'callers'],
      group: [...data.labels.map(({name}) => name), 'none'],
      width: ['both', 'old', 'new'],
      theme: ['', 'light', 'dark'],
      module: ['', ...data.modules.map(({name}) => name)],
    };
  }

  /** @returns {View} */
  read() {
    const params = new URLSearchParams(location.hash.slice(1));
    const choice = (/** @type {Choice} */ key) => this.choices[key].find(value => value === params.get(key)) ?? this.choices[key][0];
    const range = this.readSpan(params, 'range');
    return {
      value: choice('value'), view: choice('view'), group: choice('group'), width: choice('width'),
      theme: choice('theme'), module: choice('module'), search: params.get('search') ?? '', zoom: params.getAll('zoom'),
      where: params.getAll('where').flatMap(text => this.readCondition(text)), range, baseline: range && this.readSpan(params, 'baseline'),
    };
  }

  /**
   * Reads LABEL=VALUE or LABEL!=VALUE. It gives nothing for a label that the page lacks.
   * @param {string} text
   * @returns {Condition[]}
   */
  readCondition(text) {
    return this.data.labels.flatMap(({name: label}) => [false, true].flatMap(not => {
      const start = spellCondition({label, not, value: ''});
      return text.startsWith(start) ? [{label, not, value: text.slice(start.length)}] : [];
    }));
  }

  /**
   * Reads FROM-TO in seconds, and cuts it to the recording. It gives null if nothing is left.
   * A server's page begins later each time that it is loaded, so its address also says when the seconds count from.
   * @param {URLSearchParams} params
   * @param {string} key
   * @returns {Span | null}
   */
  readSpan(params, key) {
    const {timeline} = this.data;
    const ends = /^(\d+\.?\d*)s?-(\d+\.?\d*)s?$/.exec(params.get(key) ?? '');
    if (!timeline || !ends) return null;
    const shift = 1e6 * (Number(params.get('origin')) - timeline.origin);
    const [from, to] = ends.slice(1).map(seconds => {
      const time = Number(seconds) * 1e9 + (params.has('origin') ? shift : 0);
      return Math.min(Math.max(Math.round(time / timeline.step) * timeline.step, timeline.from), timeline.to);
    });
    return from < to ? {from, to} : null;
  }

  /**
   * @param {View} view
   * @param {boolean} replace whether the Back button should skip the view before
   */
  write(view, replace) {
    const {timeline, spans} = this.data;
    const params = new URLSearchParams();
    for (const key of /** @type {Choice[]} */ (Object.keys(this.choices))) {
      if (view[key] !== this.choices[key][0]) params.set(key, view[key]);
    }
    for (const condition of view.where) params.append('where', spellCondition(condition));
    for (const [key, span] of Object.entries({range: view.range, baseline: view.baseline})) {
      // The last step may be cut short by the end of the recording, and must not be lost to rounding.
      if (span && timeline) params.set(key, [span.from, span.to].map(time => Math.ceil(time / timeline.step) * timeline.step / 1e9).join('-'));
    }
    if (view.range && spans) params.set('origin', String(timeline?.origin));
    if (view.search) params.set('search', view.search);
    for (const step of view.zoom) params.append('zoom', step);
    if (`${params}` === location.hash.slice(1)) return;
    try {
      history[replace ? 'replaceState' : 'pushState'](null, '', `#${params}`);
    } catch {
      // A sandboxed frame, as in a ticket's preview, has no history. The view works all the same.
    }
  }
}

/** @param {Condition} condition */
function spellCondition({label, not, value}) {
  return `${label}${not ? '!=' : '='}${value}`;
}

/**
 * Names a step of a zoom: by function, and by its module or binary too if a sibling has the same name.
 * @param {Tree} tree
 * @param {Box} box
 */
function stepTo(tree, box) {
  const {functions} = tree.profile.data;
  const func = functions[box.fn];
  const twin = box.parent?.children?.some(other => other !== box && functions[other.fn].name === func.name);
  return twin ? `${func.name}\t${tree.profile.home(func)}` : func.name;
}

/**
 * Follows a zoom as far as this tree has it.
 * @param {Tree} tree
 * @param {string[]} zoom
 */
function follow(tree, zoom) {
  const {functions} = tree.profile.data;
  let box = tree.root;
  for (const step of zoom) {
    const [name, home] = step.split('\t');
    const next = tree.children(box).find(({fn}) =>
      functions[fn].name === name && (home === undefined || home === tree.profile.home(functions[fn])));
    if (!next) break;
    box = next;
  }
  return box;
}
