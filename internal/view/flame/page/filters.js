// The panel in which the values of a label are kept or left out.

class FilterPanel {
  /** How many values are listed at once. The others are found by typing. */
  static maxValues = 200;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.panel = byId('filters');
    this.label = /** @type {HTMLSelectElement} */ (byId('filter-label'));
    this.text = /** @type {HTMLInputElement} */ (byId('filter-text'));
    this.label.append(...app.data.labels.map(({name}) => new Option(name, name)));
    if (app.data.labels.some(({name}) => name === 'thread')) this.label.value = 'thread';
    const dropped = app.data.droppedLabels?.join(', ');
    byId('filter-note').textContent = dropped ? `To keep the page small, it leaves out: ${dropped}. kprof flame --where filters by any label.` : '';
    this.label.addEventListener('change', () => this.list());
    this.text.addEventListener('input', () => this.list());
    this.panel.addEventListener('beforetoggle', event => /** @type {ToggleEvent} */ (event).newState === 'open' && this.open());
  }

  /** Puts the panel under its button, on the label that the graph is grouped by if that was chosen. */
  open() {
    const {left, bottom} = byId('filter').getBoundingClientRect();
    this.panel.style.left = `${Math.max(Math.min(left, innerWidth - 416), 14)}px`;
    this.panel.style.top = `${bottom + 4}px`;
    if (labelChoice.value) this.label.value = labelChoice.value;
    this.text.value = '';
    this.list();
  }

  /** Ticks the values that the view lets through. The rows stay, so that the keyboard keeps its place. */
  show() {
    for (const box of byId('filter-values').querySelectorAll('input')) box.checked = allows(this.app.view.where, this.label.value, box.value);
  }

  /** Lists the label's values, the heaviest first, with what each would weigh under all the other filters. */
  list() {
    const {profile, timeline, view} = this.app;
    const [index, label] = [this.label.selectedIndex, this.label.value];
    const slice = new Slice(profile, timeline, {...view, where: view.where.filter(condition => condition.label !== label)});
    const rows = profile.data.labels[index].values.map(value => ({value: value || noValue, width: 0}));
    for (const stack of slice.stacks.filter(profile.passesThrough(view.module))) rows[profile.valueOf(stack, index)].width += slice.width[stack];
    const total = rows.reduce((sum, {width}) => sum + width, 0);
    const isNamed = (/** @type {string} */ value) => view.where.some(condition => condition.label === label && condition.value === value);
    const found = rows.filter(({value, width}) => (width || isNamed(value)) && value.toLowerCase().includes(this.text.value.toLowerCase()));
    const lines = found.sort((a, b) => b.width - a.width).slice(0, FilterPanel.maxValues).map(({value, width}) => {
      const box = Object.assign(document.createElement('input'), {type: 'checkbox', value});
      box.addEventListener('change', () => this.toggle(label, value, box.checked));
      const only = button('Only', `Keep only ${value}`, () => this.app.change({where: keepOnly(this.app.view.where, label, value)}));
      return element('div', Object.assign(element('label', box, ' ', value), {title: value}), formatShare(width / total), only);
    });
    const more = found.length - lines.length;
    byId('filter-values').replaceChildren(...lines, more ? `${more} more; type to find one.` : found.length ? '' : 'No value weighs anything here.');
    this.show();
  }

  /**
   * Lets a value through or leaves it out, with the fewest changes to the conditions.
   * @param {string} label
   * @param {string} value
   * @param {boolean} wanted
   */
  toggle(label, value, wanted) {
    const where = this.app.view.where.filter(condition => condition.label !== label || condition.value !== value);
    if (allows(where, label, value) !== wanted) where.push({label, value, not: !wanted});
    this.app.change({where});
  }
}

/**
 * Returns conditions in which a label must have one value, and those on other labels are as they were.
 * @param {Condition[]} where
 * @param {string} label
 * @param {string} value
 */
function keepOnly(where, label, value) {
  return [...where.filter(condition => condition.label !== label), {label, value, not: false}];
}
