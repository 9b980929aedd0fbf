// Keeps the header, the controls, the legend and the canvas in step with the view.

const choiceGroups = /** @type {const} */ (['value', 'view', 'group', 'width']);
const systemDark = matchMedia('(prefers-color-scheme: dark)');
const searchBox = /** @type {HTMLInputElement} */ (byId('search'));

class App {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.profile = new Profile(data);
    this.address = new Address(data);
    this.view = this.address.read();
    this.canvas = new Canvas(new Tree(this.profile, this.view));
    this.showHeader();
    this.showLegend();
    this.show(this.view);
    this.canvas.scrollToFocus();
  }

  get weighing() {
    return this.data.values.find(({value}) => value === this.view.value) ?? this.data.values[0];
  }

  /**
   * Changes the view, and records it in the address.
   * @param {Partial<View>} changes
   */
  change(changes) {
    const view = {...this.view, ...changes};
    if (view.view !== this.view.view || view.group !== this.view.group) view.zoom = [];
    this.address.write(view, 'search' in changes || 'theme' in changes);
    this.show(view);
  }

  /** @param {Box} box */
  zoomTo(box) {
    this.change({zoom: box.path().slice(1).map(step => stepTo(this.canvas.tree, step))});
  }

  /** @param {View} view */
  show(view) {
    const {canvas, view: before} = this;
    this.view = view;
    if (view.value !== before.value) this.showLegend();
    if (view.module !== before.module || choiceGroups.some(key => view[key] !== before[key])) {
      canvas.tree = new Tree(this.profile, view);
      canvas.selected = null;
    }
    const focus = follow(canvas.tree, view.zoom);
    const moved = focus !== canvas.focus;
    canvas.focus = focus;
    canvas.matches = view.search ? this.profile.search(view.search) : null;
    canvas.theme = (view.theme ? view.theme === 'dark' : systemDark.matches) ? 'dark' : 'light';
    this.showControls();
    canvas.layOut();
    if (moved) canvas.scrollToFocus();
    canvas.draw();
    describe(canvas.tree, null, this.weighing);
  }

  showHeader() {
    const {metadata, warnings, index, values, diff} = this.data;
    byId('metadata').append(...metadata.map(line => element('p', (line ?? []).join(' · '))));
    byId('warnings').textContent = warnings?.join(' · ') ?? '';
    byId('index').hidden = !index;
    byId('index').setAttribute('href', index ?? '');
    byId('width').hidden = !diff;
    byId('value').hidden = values.length < 2;
    for (const {value, title} of values) {
      const label = title.replace(/ time$/, '').replace(/^(wall|off)/, word => word[0].toUpperCase() + word.slice(1));
      byId('value').append(Object.assign(element('button', label), {value, title: `Weigh by ${title} (v)`}));
    }
  }

  showLegend() {
    const {modules, frames, functions, colours, diff} = this.data;
    byId('headline').textContent = this.weighing.headline;
    byId('legend').replaceChildren(...(this.weighing.legend ?? []).map(({module: index, self, total}) => {
      const {name, kind, description, frame} = modules[index];
      const button = element('button', element('b', name), element('small', kind),
        element('span', 'self ', element('em', self), ' total ', element('em', total)));
      const {light, dark} = diff ? colourOfChange(self) : colours[functions[frames[frame].fn].colour];
      button.style.cssText = `--light: ${light}; --dark: ${dark}`;
      return Object.assign(button, {value: name, title: `${description ? `${description}\n` : ''}Show only the stacks through ${name}`});
    }));
  }

  showControls() {
    const {view, canvas} = this;
    document.documentElement.dataset.theme = canvas.theme;
    for (const key of /** @type {const} */ ([...choiceGroups, 'module'])) {
      for (const button of byId(key === 'module' ? 'legend' : key).querySelectorAll('button')) {
        button.setAttribute('aria-pressed', String(button.value === view[key]));
      }
    }
    byId('reset').toggleAttribute('disabled', !canvas.focus.parent);
    if (searchBox.value !== view.search) searchBox.value = view.search;
    byId('matched').textContent = canvas.matches ? this.matchedText(canvas.matches) : '';
    byId('looks').replaceChildren(...legendOfLooks(this.data, view, canvas.theme));
    byId('key').replaceChildren(...keyOf(this.data, view, canvas.theme).flatMap(([meaning, background]) => {
      const mark = element('i');
      mark.style.background = background;
      return [mark, meaning];
    }));
  }

  /** @param {Uint8Array} matches */
  matchedText(matches) {
    const {tree, focus} = this.canvas;
    const {measure, whole} = this.weighing;
    const all = tree.matched(tree.root, matches);
    const woke = tree.matched(tree.root, matches, true).width;
    const inWakers = this.data.diff ? 'in wakers' : `in the wakers of ${formatShare(woke / whole)}`;
    if (!all.width) return woke ? `Matched only ${inWakers}` : 'No match';
    if (this.data.diff) {
      return `Matched ${formatAmount(all.oldOn + all.oldOff, measure)} → ${formatAmount(all.on + all.off, measure)} a second`;
    }
    const zoomed = focus.parent ? `, ${formatShare(tree.matched(focus, matches).width / focus.width)} of this zoom` : '';
    return `Matched ${formatShare(all.width / whole)}${zoomed}${woke ? `, and ${inWakers}` : ''}`;
  }
}
