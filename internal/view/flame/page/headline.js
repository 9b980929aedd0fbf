// The words around the graph: the headline with its filters, the legend, and the share that a search matched.

/**
 * Lists what narrows a view, each with the change that undoes it.
 * @param {View} view
 * @returns {{text: string, undo: Partial<View>}[]}
 */
function filtersOf({where, range, baseline, module}) {
  /** @type {{text: string, undo: Partial<View>}[]} */
  const filters = [];
  for (const group of Map.groupBy(where, ({label, not}) => spellCondition({label, not, value: ''})).values()) {
    const values = group.length > 4 ? `${group.length} values` : group.map(({value}) => value).join(', ');
    filters.push({text: `where ${group[0].label} is ${group[0].not ? 'not ' : ''}${group.length > 4 ? 'one of ' : ''}${values}`,
      undo: {where: where.filter(condition => !group.includes(condition))}});
  }
  if (range) filters.push({text: `in ${formatSpan(range)}`, undo: {range: null, baseline: null}});
  if (baseline) filters.push({text: `against ${formatSpan(baseline)}`, undo: {baseline: null}});
  if (module) filters.push({text: `through ${module}`, undo: {module: ''}});
  return filters;
}

/**
 * Says how much the graph holds and names its filters. If it holds nothing, it also offers ways on.
 * @param {App} app
 */
function showHeadline(app) {
  const {tree} = app.canvas;
  const {weighing} = tree.slice;
  const filters = filtersOf(app.view);
  const headline = tree.slice.diff ? diffHeadline(tree, tree.slice.diff) : filters.length ? narrowedHeadline(tree) : weighing.headline ?? '';
  byId('headline').replaceChildren(headline, ...filters.map(({text, undo}) => button(text, 'Undo this filter', () => app.change(undo))));
  if (tree.root.width) return;

  const weighsSomething = (/** @type {Weighing} */ {value}) => {
    const view = {...app.view, value};
    return new Tree(new Slice(app.profile, app.timeline, view), view).root.width > 0;
  };
  const ways = app.data.values.filter(weighsSomething).map(({value, title}) => button(`Show ${title}`, '', () => app.change({value})));
  if (filters.length) ways.unshift(button('Undo the filters', '', () => app.change({module: '', where: [], range: null, baseline: null})));
  const side = tree.slice.diff && app.view.width !== 'both' ? [`on the ${app.view.width} side`] : [];
  byId('empty').replaceChildren(`${[`No ${weighing.title}`, ...filters.map(({text}) => text), ...side].join(' ')}.`, element('br'), ...ways);
}

/** @param {Tree} tree */
function narrowedHeadline({root, slice: {weighing}, profile: {data}}) {
  if (!root.width) return formatPhrase(0, weighing);
  const {on, off, measure, all} = weighing;
  const count = root.onCount + root.offCount;
  const part = (/** @type {number} */ amount) => amount ? formatAmount(amount, measure) : 'none';
  let detail = count ? ` in ${formatCount(count, data.tracks[Math.max(on, off)].noun ?? '')}` : '';
  if (on >= 0 && off >= 0) detail = ` (${part(root.on)} on CPU, ${part(root.off)} waiting)`;
  return `${formatPhrase(root.width, weighing)}${detail}, ${formatShare(root.width / all)} of the profile`;
}

/**
 * Says how the total changed, as wording.DiffHeadline does.
 * @param {Tree} tree
 * @param {Sides & {sigmas: number, per: string}} diff
 */
function diffHeadline({root, slice: {weighing: {title, measure}}}, diff) {
  const change = changeOf(root, diff);
  const relative = formatRelative(change);
  const verdict = relative === '0%' ? 'no change' : change.real ? relative : `${relative}, within noise`;
  return `${title} ${diff.per}: ${formatAmount(change.before, measure)} → ${formatAmount(change.after, measure)} (${verdict})`;
}

/**
 * Lists the modules that weigh something, and the one that the view is filtered by even if it does not.
 * @param {Slice} slice
 * @param {View} view
 */
function showLegend(slice, view) {
  const {diff, whole, weighing, profile: {data: {frames, functions, colours}}} = slice;
  const size = (/** @type {Sum} */ sum) => Math.abs(sum.on + sum.off - sum.oldOn - sum.oldOff);
  const figure = (/** @type {Sum} */ sum) => element('em', diff ? formatDelta(changeOf(sum, diff), weighing.measure) : formatShare(sum.width / whole));
  const rows = slice.byModule().filter(({module, total}) => total.on + total.off + total.oldOn + total.oldOff || module.name === view.module);
  rows.sort((a, b) => size(b.self) - size(a.self) || size(b.total) - size(a.total));
  byId('legend').replaceChildren(...rows.map(({module: {name, kind, description, frame}, self, total}) => {
    const entry = element('button', element('b', name), element('small', kind), element('span', 'self ', figure(self), ' total ', figure(total)));
    const {light, dark} = diff ? colourOfChange(changeOf(self, diff)) : colours[functions[frames[frame].fn].colour];
    entry.style.cssText = `--light: ${light}; --dark: ${dark}`;
    return Object.assign(entry, {value: name, title: `${description ? `${description}\n` : ''}Show only the stacks through ${name}`});
  }));
}

/** @param {string} module */
function legendHas(module) {
  return !module || [...byId('legend').querySelectorAll('button')].some(({value}) => value === module);
}

/**
 * @param {Canvas} canvas
 * @param {Search} search
 */
function matchedText({tree, focus}, search) {
  const {diff, whole, weighing} = tree.slice;
  const remark = search.remark && ` ${search.remark}`;
  const own = tree.matched(tree.root, search.own);
  const others = tree.matched(tree.root, search.others).width;
  const who = `${othersOf(weighing)}s`;
  const inOthers = diff ? `in ${who}` : `in the ${who} of ${formatShare(others / whole)}`;
  if (!own.width && others) return `Matched only ${inOthers}${remark}`;
  if (!own.width) return search.functions.includes(1) ? 'No match in this graph' : `No match${remark}`;
  if (diff) {
    const {before, after} = changeOf(own, diff);
    return `Matched ${formatAmount(before, weighing.measure)} → ${formatAmount(after, weighing.measure)} ${diff.per}${remark}`;
  }
  const zoomed = focus.parent ? `, ${formatShare(tree.matched(focus, search.own).width / focus.width)} of this zoom` : '';
  return `Matched ${formatShare(own.width / whole)}${remark}${zoomed}${others ? `, and ${inOthers}` : ''}`;
}
