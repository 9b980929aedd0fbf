// Keeps the header, the controls, the legend and the canvas in step with the view.

const choiceGroups = /** @type {const} */ (['value', 'view', 'group', 'width']);
const systemDark = matchMedia('(prefers-color-scheme: dark)');
const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const labelChoice = /** @type {HTMLSelectElement} */ (byId('label'));

class App {
  /** @type {Search | null} */
  search = null;
  /** @type {Box[] | null} The matches to step through, once they have been asked for. */
  matchBoxes = null;
  /** @type {Box | null} */
  lastMatch = null;
  /** @type {Point | null} Where the pointer is over the graph, unless the keyboard has moved the cursor since. */
  pointer = null;
  /** Whether the user has picked a value, which the page then leaves alone. */
  valueIsPicked = false;

  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.profile = new Profile(data);
    this.timeline = data.timeline && new Timeline(this.profile, data.timeline);
    this.address = new Address(data);
    this.view = this.address.read();
    this.canvas = new Canvas(new Tree(new Slice(this.profile, this.timeline, this.view), this.view));
    this.filters = new FilterPanel(this);
    this.heatMap = this.timeline && new HeatMap(this, this.timeline);
    this.showHeader();
    showLegend(this.canvas.tree.slice, this.view);
    this.show(this.view);
    this.canvas.scrollToFocus();
    if (this.search) this.canvas.revealMatch(this.search);
  }

  /**
   * Changes the view, and records it in the address.
   * @param {Partial<View>} changes
   */
  change(changes) {
    const view = {...this.view, ...changes};
    if (view.view !== this.view.view || view.group !== this.view.group) view.zoom = [];
    this.valueIsPicked ||= 'value' in changes && !('range' in changes);
    this.show(view);
    this.address.write(this.view, 'search' in changes || 'theme' in changes);
    this.showLinks();
  }

  /** @param {Box} box */
  zoomTo(box) {
    this.change({zoom: box.path().slice(1).map(step => stepTo(this.canvas.tree, step))});
  }

  /** @param {View} view */
  show(view) {
    const {canvas, view: before} = this;
    const changed = (/** @type {(keyof View)[]} */ ...keys) => keys.some(key => JSON.stringify(view[key]) !== JSON.stringify(before[key]));
    const resliced = changed('value', 'width', 'where', 'range', 'baseline');
    const searched = view.search !== (this.search?.query ?? '');
    const regrown = resliced || changed('module', 'view', 'group');
    if (regrown) {
      canvas.tree = new Tree(resliced ? new Slice(this.profile, this.timeline, view) : canvas.tree.slice, view);
      canvas.selected = this.matchBoxes = this.lastMatch = null;
    }
    if (searched) {
      this.search = view.search ? new Search(this.profile, view.search) : null;
      this.matchBoxes = this.lastMatch = null;
    }
    const focus = follow(canvas.tree, view.zoom);
    const moved = focus !== canvas.focus;
    // The part of a zoom that this tree lacks is forgotten, or it would come back when a filter is undone.
    this.view = {...view, zoom: view.zoom.slice(0, focus.depth)};
    canvas.focus = focus;
    canvas.matches = this.search?.functions ?? null;
    canvas.theme = (view.theme ? view.theme === 'dark' : systemDark.matches) ? 'dark' : 'light';
    if (resliced || (changed('module') && !legendHas(view.module))) showLegend(canvas.tree.slice, view);
    showHeadline(this);
    this.showControls();
    this.showLinks();
    this.filters.show();
    this.heatMap?.show();
    canvas.layOut();
    if (moved) canvas.scrollToFocus();
    if ((searched || regrown) && this.search) canvas.revealMatch(this.search);
    hideTooltip();
    this.redraw();
  }

  /** Draws the graph after it has moved, and describes what is now under the pointer or the keyboard's cursor. */
  redraw() {
    const {canvas} = this;
    if (this.pointer) canvas.selected = canvas.boxAt(this.pointer);
    canvas.draw();
    const placed = canvas.selected && canvas.placeOf(canvas.selected);
    if (this.pointer) {
      describe(canvas.tree, canvas.selected);
      moveTooltip(this.pointer);
    } else if (placed) {
      moveTooltip(canvas.middle(placed));
    }
  }

  /** Selects the box under the pointer. */
  point() {
    if (!this.pointer) return;
    this.select(this.canvas.boxAt(this.pointer));
    this.canvas.canvas.style.cursor = this.canvas.selected ? 'pointer' : '';
    moveTooltip(this.pointer);
  }

  /**
   * Marks a box and describes it.
   * @param {Box | null} box
   */
  select(box) {
    const {canvas} = this;
    if (box === canvas.selected && byId('tooltip').hidden === !box) return;
    canvas.selected = box;
    canvas.draw();
    describe(canvas.tree, box);
  }

  /**
   * Puts the keyboard's cursor on a box, and scrolls to it.
   * @param {Box} box
   */
  goTo(box, rowsAround = 0) {
    this.pointer = null;
    this.canvas.reveal(box, rowsAround);
    this.select(box);
    const placed = this.canvas.placeOf(box);
    if (placed) moveTooltip(this.canvas.middle(placed));
  }

  showHeader() {
    const {metadata, warnings, index, values, labels} = this.data;
    byId('metadata').append(...metadata.map(line => element('p', (line ?? []).join(' · '))));
    byId('warnings').textContent = warnings?.join(' · ') ?? '';
    byId('index').hidden = !index;
    byId('index').setAttribute('href', index ?? '');
    byId('value').hidden = values.length < 2;
    for (const {value, title} of values) {
      const label = title.replace(/ time$/, '').replace(/^(wall$|off-CPU$|allocations$|[a-z]+ )/, capitalize);
      byId('value').append(Object.assign(element('button', label), {value, title: `Weigh by ${title} (v)`}));
    }
    const others = labels.slice(moduleLabel + 1).map(({name}) => new Option(name, name));
    labelChoice.append(new Option('Label…', ''), ...others);
    if (!others.length) labelChoice.remove();
  }

  /** Gives the links to a server's other spans the current view, so that only the span changes. */
  showLinks() {
    const {spans = []} = this.data;
    if (!byId('spans').children.length) byId('spans').append(...spans.map(({text}) => element('a', text)));
    byId('spans').hidden = !spans.length;
    byId('spans').querySelectorAll('a').forEach((link, i) => {
      // A link that differs from the page's address only by its fragment would not load anything.
      link.href = spans[i].address + (spans[i].current ? '' : location.hash);
      if (spans[i].current) link.setAttribute('aria-current', 'true');
    });
  }

  showControls() {
    const {view, canvas, search} = this;
    const {slice} = canvas.tree;
    document.documentElement.dataset.theme = canvas.theme;
    for (const key of /** @type {const} */ ([...choiceGroups, 'module'])) {
      for (const choice of byId(key === 'module' ? 'legend' : key).querySelectorAll('button')) {
        choice.setAttribute('aria-pressed', String(choice.value === view[key]));
      }
    }
    labelChoice.value = view.group;
    labelChoice.selectedIndex = Math.max(labelChoice.selectedIndex, 0);
    labelChoice.classList.toggle('chosen', !!labelChoice.value);
    byId('width').hidden = !slice.diff;
    byId('reset').toggleAttribute('disabled', !canvas.focus.parent);
    if (searchBox.value !== view.search) searchBox.value = view.search;
    byId('matched').textContent = search ? matchedText(canvas, search) : '';
    byId('matches').hidden = !search?.functions.includes(1);
    byId('notes').textContent = [...slice.weighing.notes ?? [], noiseNote(slice)].join(' ').trim();
    byId('looks').replaceChildren(...legendOfLooks(canvas.tree, canvas.theme));
    byId('key').replaceChildren(...keyOf(slice, canvas.theme).flatMap(([meaning, background]) => {
      const mark = element('i');
      mark.style.background = background;
      return [mark, meaning];
    }));
  }
}
