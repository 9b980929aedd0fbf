// Turns the pointer and the keyboard on the heat map into ranges.

/** @param {HeatMap} map */
function listenToHeatMap(map) {
  const {canvas} = map;
  /**
   * Picks the cells from the anchor to the cursor. One cell alone stands for the stall that it is part of.
   * @param {MouseEvent | KeyboardEvent} event
   */
  const finish = ({shiftKey, ctrlKey, metaKey}) => {
    const span = map.current().grid.spanOf(map.cursor, map.anchor < 0 ? map.cursor : map.anchor);
    const stall = (map.anchor < 0 || map.anchor === map.cursor) && map.stallIn(span);
    map.anchor = -1;
    map.pick(stall ? map.spanOf(stall) : span, shiftKey || ctrlKey || metaKey);
  };
  const compare = () => {
    map.comparing = !map.comparing;
    map.show();
  };
  /** Picks the next stall in time, or the first after the last. */
  const nextStall = () => {
    const spans = map.current().stalls.map(stall => map.spanOf(stall)).sort((a, b) => a.from - b.from);
    const span = spans.find(({from}) => from >= (map.app.view.range?.to ?? 0)) ?? spans[0];
    if (span) map.pick(span, false);
  };

  let dragging = false;
  let repeated = false;
  canvas.addEventListener('pointerdown', event => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    dragging = true;
    map.moveTo(map.anchor = map.cellUnder(event));
  });
  // Only mouse events count clicks.
  canvas.addEventListener('mousedown', event => repeated = isRepeat(event));
  canvas.addEventListener('pointermove', event => map.moveTo(map.cellUnder(event)));
  canvas.addEventListener('pointerup', event => {
    if (repeated && map.anchor === map.cursor) map.anchor = -1;
    // Escape during a drag takes its anchor away too.
    if (dragging && map.anchor >= 0) finish(event);
    dragging = repeated = false;
  });
  canvas.addEventListener('pointerleave', () => map.leave());
  canvas.addEventListener('blur', () => map.leave());

  canvas.addEventListener('keydown', event => {
    const {grid} = map.current();
    const page = 10 * grid.rows;
    const move = {ArrowUp: -1, ArrowDown: 1, ArrowLeft: -grid.rows, ArrowRight: grid.rows, PageUp: -page, PageDown: page, Home: -grid.count, End: grid.count}[event.key];
    if (event.altKey) return;
    if (move && map.cursor < 0) {
      map.moveTo(event.key === 'End' ? move : grid.cellAt(map.app.view.range?.from ?? grid.from));
    } else if (move) {
      map.anchor = !event.shiftKey ? -1 : map.anchor < 0 ? map.cursor : map.anchor;
      map.moveTo(map.cursor + move);
    } else if (event.key === 'Enter') {
      if (map.cursor >= 0) finish(event);
    } else if (event.key === 'Escape' && map.anchor >= 0) {
      map.leave();
    } else {
      return;
    }
    event.preventDefault();
  });
  shortcuts.set('h', () => canvas.focus()).set('d', compare).set('s', nextStall);

  byId('compare').addEventListener('click', compare);
  byId('stalls').addEventListener('click', () => {
    map.showsStalls = !map.showsStalls;
    map.show();
  });
  addEventListener('resize', () => map.show());
}
