// What is said of the box under the pointer or the keyboard's cursor.

const maxPlaces = 3;
const maxName = 600;

/**
 * Lists the amounts of a box, the main one first.
 * @param {Tree} tree
 * @param {Box} box
 * @returns {[string, string][]}
 */
function amountsOf(tree, box) {
  const {diff, whole, weighing: {measure, title, on, off}} = tree.slice;
  const {functions, tracks} = tree.profile.data;
  const amount = (/** @type {number} */ n) => formatAmount(n, measure);
  if (diff) {
    const change = changeOf(box, diff);
    const noise = change.noise && !change.real ? `, within noise of ±${amount(change.noise)}` : '';
    return [
      ['Change', `${formatDelta(change, measure).replace('~ ', '')} ${diff.per} (${formatRelative(change)})${noise}`],
      ['Old', `${amount(change.before)} ${diff.per}`],
      ['New', `${amount(change.after)} ${diff.per}`],
    ];
  }
  const share = (/** @type {number} */ n) => `${amount(n)} (${formatShare(n / whole)})`;
  /** @type {[string, string][]} */
  const amounts = [[title, share(box.width)]];
  if (on >= 0 && off >= 0) amounts.push(['On CPU', amount(box.on)], ['Waiting', amount(box.off)]);
  if (!tree.inverted && !functions[box.fn].look) amounts.push(['Self', share(tree.children(box).reduce((rest, child) => rest - child.width, box.width))]);
  for (const [track, count] of [[on, box.onCount], [off, box.offCount]]) {
    if (count) amounts.push([`${capitalize(tracks[track].noun ?? '')}s`, count.toLocaleString('en')]);
  }
  return amounts;
}

/**
 * Lists where a box's code is from.
 * @param {Tree} tree
 * @param {Box} box
 */
function originOf(tree, box) {
  const {functions, modules} = tree.profile.data;
  const {binary, look, label, module: index} = functions[box.fn];
  const module = modules[index];
  /** @type {[string, string][]} */
  const origin = look ? [[looks[look].label, looks[look].meaning]] : [];
  if (label && !module) origin.push(['Label', label]);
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
 */
function describe(tree, box) {
  if (!box) return hideTooltip();
  const amounts = amountsOf(tree, box);
  const {name} = tree.profile.data.functions[box.fn];
  showTooltip(name, [...originOf(tree, box), ...amounts], amounts[0][1]);
}

/**
 * @param {string} name
 * @param {[string, string][]} rows
 * @param {string} summary what the status line, which screen readers speak, says after the name
 */
function showTooltip(name, rows, summary) {
  const cells = rows.flatMap(([label, value]) => [element('dt', label), element('dd', value)]);
  byId('tooltip').replaceChildren(element('b', name.length > maxName ? `${name.slice(0, maxName)}…` : name), element('dl', ...cells));
  byId('tooltip').hidden = false;
  byId('status').textContent = `${name}: ${summary}`;
}

function hideTooltip() {
  byId('tooltip').hidden = true;
  byId('status').textContent = '';
}

/** @param {Point} point */
function moveTooltip({clientX, clientY}) {
  const tooltip = byId('tooltip');
  const gap = 14;
  // At the left edge it has its natural width.
  tooltip.style.left = '0';
  const {width, height} = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(Math.min(clientX + gap, innerWidth - width - gap), 0)}px`;
  tooltip.style.top = `${clientY + gap + height < innerHeight ? clientY + gap : clientY - gap - height}px`;
}
