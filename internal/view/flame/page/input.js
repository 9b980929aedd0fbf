// Starts the page, and turns the pointer and the keyboard into changes of the view.

const app = new App(JSON.parse(byId('data').textContent ?? ''));

/**
 * Marks a box and describes it.
 * @param {Box | null} box
 */
function select(box) {
  const {canvas} = app;
  if (box === canvas.selected && byId('tooltip').hidden === !box) return;
  canvas.selected = box;
  canvas.draw();
  describe(canvas.tree, box, app.weighing);
}

/**
 * Moves the keyboard's cursor.
 * @param {string} key
 */
function moveCursor(key) {
  const {canvas} = app;
  const {rows, selected, tree} = canvas;
  const row = rows[selected?.depth ?? -1] ?? [];
  const index = row.findIndex(({box}) => box === selected);
  /** @type {Placed | undefined} */
  let next;
  if (!selected || index < 0) next = rows[canvas.focus.depth]?.[0];
  else if (key === 'ArrowLeft') next = row[index - 1];
  else if (key === 'ArrowRight') next = row[index + 1];
  else if ((key === 'ArrowUp') === tree.inverted) next = rows[selected.depth - 1]?.find(({box}) => box === selected.parent);
  else next = rows[selected.depth + 1]?.filter(({box}) => box.parent === selected).sort((a, b) => b.width - a.width)[0];
  if (!next) return;
  canvas.scroller.focus();
  canvas.reveal(next.box);
  select(next.box);
  moveTooltip(canvas.middle(next));
}

/** @param {Choice} key */
function cycle(key) {
  const values = app.address.choices[key];
  app.change({[key]: values[(values.indexOf(app.view[key]) + 1) % values.length]});
}

function toggleTheme() {
  app.change({theme: app.canvas.theme === 'dark' ? 'light' : 'dark'});
}

/** Undoes the search, then the zoom, then the module filter. */
function goBack() {
  if (app.view.search) app.change({search: ''});
  else if (app.canvas.focus.parent) app.change({zoom: []});
  else app.change({module: ''});
}

/** @type {Map<string, (key: string) => void>} */
const shortcuts = new Map([
  ['ArrowUp', moveCursor], ['ArrowDown', moveCursor], ['ArrowLeft', moveCursor], ['ArrowRight', moveCursor],
  ['Enter', () => app.canvas.selected && app.zoomTo(app.canvas.selected)],
  ['Backspace', () => app.zoomTo(app.canvas.focus.parent ?? app.canvas.focus)],
  ['Escape', goBack],
  ['/', () => (searchBox.focus(), searchBox.select())],
  ['c', () => cycle('view')], ['g', () => cycle('group')], ['v', () => cycle('value')], ['t', toggleTheme],
]);

addEventListener('keydown', event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === searchBox) {
    if (event.key === 'Escape') app.change({search: ''});
    if (event.key === 'Escape' || event.key === 'Enter') app.canvas.scroller.focus();
    return;
  }
  const action = shortcuts.get(event.key);
  const pressesControl = event.key === 'Enter' && event.target instanceof Element && event.target.matches('button, a');
  if (!action || pressesControl) return;
  event.preventDefault();
  action(event.key);
});

/**
 * @param {string} id
 * @param {(value: string) => void} action is given the value of the button that was pressed in that element
 */
function onButton(id, action) {
  byId(id).addEventListener('click', ({target}) => {
    const button = target instanceof Element && target.closest('button');
    if (button) action(button.value);
  });
}

for (const key of choiceGroups) onButton(key, value => app.change({[key]: value}));
onButton('legend', module => app.change({module: module === app.view.module ? '' : module}));
onButton('reset', () => app.change({zoom: []}));
onButton('theme', toggleTheme);
searchBox.addEventListener('input', () => app.change({search: searchBox.value}));

app.canvas.canvas.addEventListener('mousemove', event => {
  select(app.canvas.boxAt(event));
  app.canvas.canvas.style.cursor = app.canvas.selected ? 'pointer' : '';
  moveTooltip(event);
});
app.canvas.canvas.addEventListener('mouseleave', () => select(null));
app.canvas.canvas.addEventListener('click', event => {
  const box = app.canvas.boxAt(event);
  if (box) app.zoomTo(box);
});
app.canvas.scroller.addEventListener('scroll', () => app.canvas.draw());
new ResizeObserver(() => {
  app.canvas.layOut();
  app.canvas.draw();
}).observe(app.canvas.scroller);
addEventListener('popstate', () => app.show(app.address.read()));
systemDark.addEventListener('change', () => app.show(app.view));
