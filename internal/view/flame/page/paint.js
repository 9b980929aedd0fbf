// The colour of a box: its module's, or in a differential graph, its change's.

/** From no change beyond noise to all of the box. */
const heat = {
  dearer: {light: ['#fbd5cf', '#f9b4a9', '#f58f80', '#f06a58'], dark: ['#63322e', '#84362d', '#a5382b', '#c43a28']},
  cheaper: {light: ['#d2e4fa', '#b0d0f7', '#8ab9f2', '#64a1ee'], dark: ['#2b4262', '#275086', '#215dab', '#1b69cf']},
  same: {light: '#e2e5ea', dark: '#363c47'},
};

/**
 * Compares a box's rates, as stacks.Comparison.Change does.
 * @param {Box} box
 * @param {Sides & {sigmas: number}} diff
 */
function changeOf(box, diff) {
  const [before, after] = [box.oldOn + box.oldOff, box.on + box.off];
  const spread = diff.sigmas * Math.sqrt(box.oldOn * diff.new.grain + box.on * diff.old.grain);
  const noise = spread && spread + Math.max(diff.old.grain, diff.new.grain);
  // Sums of equal rates in another order may differ in their last bits.
  return {before, after, noise, real: Math.abs(after - before) > noise + 1e-9 * after};
}

/**
 * @param {Tree} tree
 * @param {Box} box
 * @param {'light' | 'dark'} theme
 */
function fillOf({profile: {data}, diff}, box, theme) {
  const func = data.functions[box.fn];
  if (!diff || isMarker(func)) return data.colours[func.colour][theme];
  const {before, after, real} = changeOf(box, diff);
  if (!real) return heat.same[theme];
  const shades = heat[after > before ? 'dearer' : 'cheaper'][theme];
  return shades[Math.ceil(shades.length * Math.abs(after - before) / Math.max(before, after)) - 1];
}

/**
 * Returns the colour for a change that is written as stacks.Change.Format writes it.
 * @param {string} change
 * @returns {Colour}
 */
function colourOfChange(change) {
  const shades = {'+': heat.dearer, '-': heat.cheaper}[change[0]];
  return shades ? {light: shades.light[2], dark: shades.dark[2]} : heat.same;
}

/**
 * Returns a tile of the stripes that mark waiting.
 * @param {'light' | 'dark'} theme
 */
function stripes(theme) {
  const tile = new OffscreenCanvas(7, 7);
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext('2d'));
  context.strokeStyle = theme === 'dark' ? '#0006' : '#fffa';
  context.lineWidth = 2;
  for (const x of [-7, 0, 7]) {
    context.moveTo(x - 1, 8);
    context.lineTo(x + 8, -1);
  }
  context.stroke();
  return tile;
}

/**
 * Lists what the marks of a view mean, each with a CSS background.
 * @param {PageData} data
 * @param {View} view
 * @param {'light' | 'dark'} theme
 */
function keyOf(data, view, theme) {
  const key = data.diff ?
    [['dearer', heat.dearer[theme][2]], ['cheaper', heat.cheaper[theme][2]], ['within noise', heat.same[theme]]] : [];
  if (view.value !== 'cpu') key.push(['waiting', 'repeating-linear-gradient(135deg, #9aa4b3 0 3px, transparent 3px 5px)']);
  return key;
}
