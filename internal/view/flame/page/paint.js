// The colour of a box: its module's, or in a differential graph, its change's.

/** From no change beyond noise to all of the box. */
const heat = {
  dearer: {light: ['#fbd5cf', '#f9b4a9', '#f58f80', '#f06a58'], dark: ['#63322e', '#84362d', '#a5382b', '#c43a28']},
  cheaper: {light: ['#d2e4fa', '#b0d0f7', '#8ab9f2', '#64a1ee'], dark: ['#2b4262', '#275086', '#215dab', '#1b69cf']},
  same: {light: '#e2e5ea', dark: '#363c47'},
};

const stallColour = {light: '#f05a00', dark: '#ff9436'};

/**
 * Compares the rates of some stacks, as stacks.Comparison.Change does.
 * @param {Sum} box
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
function fillOf({profile: {data}, slice: {diff}}, box, theme) {
  const func = data.functions[box.fn];
  if (!diff || isMarker(func)) return data.colours[func.colour][theme];
  const {before, after, real} = changeOf(box, diff);
  if (!real) return heat.same[theme];
  const shades = heat[after > before ? 'dearer' : 'cheaper'][theme];
  return shades[Math.ceil(shades.length * Math.abs(after - before) / Math.max(before, after)) - 1];
}

/**
 * Returns the colour of a change in the legend.
 * @param {ReturnType<changeOf>} change
 * @returns {Colour}
 */
function colourOfChange({before, after, real}) {
  const shades = heat[after > before ? 'dearer' : 'cheaper'];
  return real ? {light: shades.light[2], dark: shades.dark[2]} : heat.same;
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
 * Lists what the marks of a slice mean, each with a CSS background.
 * @param {Slice} slice
 * @param {'light' | 'dark'} theme
 */
function keyOf({diff, weighing}, theme) {
  const key = diff ? [['dearer', heat.dearer[theme][2]], ['cheaper', heat.cheaper[theme][2]]] : [];
  if (diff) key.push([diff.new.grain ? 'within noise' : 'no change', heat.same[theme]]);
  if (weighing.off >= 0) key.push(['waiting', 'repeating-linear-gradient(135deg, #9aa4b3 0 3px, transparent 3px 5px)']);
  return key;
}

/**
 * Says how to read the changes of a differential graph.
 * @param {Slice} slice
 */
function noiseNote({diff, weighing}) {
  if (!diff) return '';
  const basis = diff.per === 'a second' ? 'Changes are per second.' : 'Changes are of totals.';
  if (!diff.new.grain) return `${basis} Waits are timed, not counted: no noise is estimated for waits, so a small change may be chance.`;
  const rest = weighing.off >= 0 ? ' That is the noise of the CPU time alone; no noise is estimated for waits.' : '';
  return `${basis} ~ within sampling noise: ${diff.sigmas} standard deviations of the two counts, plus one sample.${rest}`;
}
