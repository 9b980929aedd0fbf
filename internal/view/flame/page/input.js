// Turns the pointer and the keyboard into changes of the view, and starts the page.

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
  app.goTo(next.box);
}

/**
 * Goes to the next match or to the one before. It zooms out to one that is outside the zoom, and in to one that is too narrow.
 * @param {number} direction
 */
function moveToMatch(direction) {
  const {canvas, search} = app;
  const minPixels = 8;
  const boxes = app.matchBoxes ??= search?.boxes(canvas) ?? [];
  const last = app.lastMatch ? boxes.indexOf(app.lastMatch) : Math.min(-direction, 0);
  const box = boxes[(last + direction + boxes.length) % boxes.length];
  if (!box) return;
  if ((canvas.placeOf(box)?.width ?? 0) < minPixels) {
    app.zoomTo(box.path().find(({width}) => box.width / width * canvas.scroller.clientWidth >= minPixels) ?? box);
  }
  app.lastMatch = box;
  app.goTo(box, contextRows);
}

/** @param {Choice} key */
function cycle(key) {
  const values = key === 'group' ? ['process', 'module', 'none'] : app.address.choices[key];
  app.change({[key]: values[(values.indexOf(app.view[key]) + 1) % values.length]});
}

function toggleTheme() {
  app.change({theme: app.canvas.theme === 'dark' ? 'light' : 'dark'});
}

/** Undoes the search, then the zoom, then the filters from the last that the headline names. */
function goBack() {
  if (app.view.search) app.change({search: ''});
  else if (app.canvas.focus.parent) app.change({zoom: []});
  else app.change(filtersOf(app.view).at(-1)?.undo ?? {});
}

/** @type {Map<string, (key: string) => void>} */
const shortcuts = new Map([
  ['ArrowUp', moveCursor], ['ArrowDown', moveCursor], ['ArrowLeft', moveCursor], ['ArrowRight', moveCursor],
  ['Enter', () => app.canvas.selected && app.zoomTo(app.canvas.selected)],
  ['Backspace', () => app.zoomTo(app.canvas.focus.parent ?? app.canvas.focus)],
  ['Escape', goBack],
  ['/', () => (searchBox.focus(), searchBox.select())],
  ['n', () => moveToMatch(1)], ['N', () => moveToMatch(-1)], ['f', () => byId('filters').showPopover()],
  ['c', () => cycle('view')], ['g', () => cycle('group')], ['v', () => cycle('value')], ['t', toggleTheme],
]);

const app = new App(JSON.parse(byId('data').textContent ?? ''));

addEventListener('keydown', event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (byId('filters').matches(':popover-open') || (event.target instanceof HTMLSelectElement && event.key !== 'Escape')) return;
  if (event.target === searchBox) {
    if (event.key === 'Escape') app.change({search: ''});
    if (event.key === 'Escape' || event.key === 'Enter') app.canvas.scroller.focus();
    if (event.key === 'Enter') moveToMatch(1);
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
  byId(id).addEventListener('click', event => {
    const pressed = event.target instanceof Element && event.target.closest('button');
    if (pressed && !(id === 'legend' && isRepeat(event))) action(pressed.value);
  });
}

for (const key of choiceGroups) onButton(key, value => app.change({[key]: value}));
onButton('legend', module => app.change({module: module === app.view.module ? '' : module}));
onButton('reset', () => app.change({zoom: []}));
onButton('theme', toggleTheme);
onButton('next', () => moveToMatch(1));
onButton('previous', () => moveToMatch(-1));
searchBox.addEventListener('input', () => app.change({search: searchBox.value}));
labelChoice.addEventListener('change', () => app.change({group: labelChoice.value || 'process'}));

app.canvas.canvas.addEventListener('mousemove', ({clientX, clientY}) => {
  app.pointer = {clientX, clientY};
  app.point();
});
app.canvas.canvas.addEventListener('mouseleave', () => {
  app.pointer = null;
  app.select(null);
});
app.canvas.canvas.addEventListener('click', event => {
  const box = app.canvas.boxAt(event);
  if (box && !isRepeat(event)) app.zoomTo(box);
});
app.canvas.scroller.addEventListener('scroll', () => app.redraw());
new ResizeObserver(() => {
  app.canvas.layOut();
  app.redraw();
}).observe(app.canvas.scroller);
addEventListener('popstate', () => app.show(app.address.read()));
systemDark.addEventListener('change', () => app.show(app.view));
