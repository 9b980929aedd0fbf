// What is said of the box under the pointer or the keyboard's cursor.

const maxPlaces = 3;
const maxName = 600;

/**
 * Lists the amounts of a box, the main one first.
 * @param {Tree} tree
 * @param {Box} box
 * @param {Weighing} weighing
 * @returns {[string, string][]}
 */
function amountsOf(tree, box, {value, measure, title, whole}) {
  const amount = (/** @type {number} */ n) => formatAmount(n, measure);
  const {diff} = tree;
  if (diff) {
    const {before, after, noise, real} = changeOf(box, diff);
    const sign = after > before ? '+' : '';
    const relative = !before ? 'new' : !after ? 'gone' : `${sign}${(100 * (after - before) / before).toFixed(0)}%`;
    return [
      ['Change', `${sign}${amount(after - before)} a second (${relative})${real ? '' : `, within noise of ±${amount(noise)}`}`],
      ['Old', `${amount(before)} a second`],
      ['New', `${amount(after)} a second`],
    ];
  }
  const share = (/** @type {number} */ n) => `${amount(n)} (${formatShare(n / whole)})`;
  /** @type {[string, string][]} */
  const amounts = [[title, share(box.width)]];
  if (value === 'wall') amounts.push(['On CPU', amount(box.on)], ['Waiting', amount(box.off)]);
  if (!tree.inverted && !tree.profile.data.functions[box.fn].look) amounts.push(['Self', share(tree.children(box).reduce((rest, child) => rest - child.width, box.width))]);
  if (box.samples) amounts.push(['Samples', box.samples.toLocaleString('en')]);
  return amounts;
}

/**
 * Lists where a box's code is from.
 * @param {Tree} tree
 * @param {Box} box
 */
function originOf(tree, box) {
  const {functions, modules} = tree.profile.data;
  const {binary, look, module: index} = functions[box.fn];
  const module = modules[index];
  /** @type {[string, string][]} */
  const origin = look ? [[looks[look].label, looks[look].meaning]] : [];
  if (binary) origin.push(['Binary', binary]);
  else if (module) origin.push(['Module', module.name + (module.kind && ` (${module.kind})`) + (module.description ? `: ${module.description}` : '')]);
  const places = tree.places(box).filter(([frame]) => frame.source || frame.inlined);
  places.slice(0, maxPlaces).forEach(([{source, inlined}, weight], i) => {
    const parts = [source, inlined && '(inlined)', places.length > 1 && `· ${formatShare(weight / box.width)} of this frame`];
    origin.push([i ? '' : 'Source', parts.filter(Boolean).join(' ')]);
  });
  return origin;
}

/**
 * Fills the tooltip and the status line, or empties them.
 * @param {Tree} tree
 * @param {Box | null} box
 * @param {Weighing} weighing
 */
function describe(tree, box, weighing) {
  byId('tooltip').hidden = !box;
  byId('status').textContent = '';
  if (!box) return;
  const {name} = tree.profile.data.functions[box.fn];
  const amounts = amountsOf(tree, box, weighing);
  const rows = [...originOf(tree, box), ...amounts].flatMap(([label, value]) => [element('dt', label), element('dd', value)]);
  byId('tooltip').replaceChildren(element('b', name.length > maxName ? `${name.slice(0, maxName)}…` : name), element('dl', ...rows));
  byId('status').textContent = `${name}: ${amounts[0][1]}`;
}

/** @param {{clientX: number, clientY: number}} point */
function moveTooltip({clientX, clientY}) {
  const tooltip = byId('tooltip');
  const gap = 14;
  // At the left edge it has its natural width.
  tooltip.style.left = '0';
  const {width, height} = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(Math.min(clientX + gap, innerWidth - width - gap), 0)}px`;
  tooltip.style.top = `${clientY + gap + height < innerHeight ? clientY + gap : clientY - gap - height}px`;
}
