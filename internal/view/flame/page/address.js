// The view, and how it is kept in the address's fragment, so that links and the Back button work.

/**
 * @typedef {object} View
 * @property {string} value
 * @property {string} view flame or callers
 * @property {string} group
 * @property {string} width whose stacks make a differential graph's widths
 * @property {string} theme empty to follow the system
 * @property {string} module
 * @property {string} search
 * @property {string[]} zoom the way from the root to the box that fills the width
 */
/** @typedef {'value' | 'view' | 'group' | 'width' | 'theme' | 'module'} Choice */

class Address {
  /** @param {PageData} data */
  constructor(data) {
    /** @type {Record<Choice, string[]>} What each choice may be, the default first. */
    this.choices = {
      value: [...new Set([data.value, ...data.values.map(({value}) => value)])],
      view: ['flame', 'callers'],
      group: ['process', 'module', 'none'],
      width: data.diff ? ['both', 'old', 'new'] : ['both'],
      theme: ['', 'light', 'dark'],
      module: ['', ...data.modules.map(({name}) => name)],
    };
  }

  /** @returns {View} */
  read() {
    const params = new URLSearchParams(location.hash.slice(1));
    const choice = (/** @type {Choice} */ key) => this.choices[key].find(value => value === params.get(key)) ?? this.choices[key][0];
    return {
      value: choice('value'), view: choice('view'), group: choice('group'), width: choice('width'),
      theme: choice('theme'), module: choice('module'), search: params.get('search') ?? '', zoom: params.getAll('zoom'),
    };
  }

  /**
   * @param {View} view
   * @param {boolean} replace whether the Back button should skip the view before
   */
  write(view, replace) {
    const params = new URLSearchParams();
    for (const key of /** @type {Choice[]} */ (Object.keys(this.choices))) {
      if (view[key] !== this.choices[key][0]) params.set(key, view[key]);
    }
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
