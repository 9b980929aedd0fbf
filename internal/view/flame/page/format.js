// Amounts as text, spelled as kprof report spells them.

const nanoseconds = {name: 'time', unit: 'nanoseconds'};

/**
 * @param {number} amount
 * @param {Measure} measure
 */
function formatAmount(amount, {unit}) {
  if (unit === 'thousandths') amount /= 1000;
  let step = 1000;
  let units = Math.abs(amount) >= 1e7 ? ['', ' k', ' M', ' G', ' T'] : [''];
  if (unit === 'nanoseconds') units = [' ns', ' µs', ' ms', ' s'];
  if (unit === 'bytes') [step, units] = [1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB']];
  if (amount === 0 || (units.length === 1 && Number.isInteger(amount))) return amount.toLocaleString('en');
  for (; units.length > 1 && Math.abs(amount) >= step - 0.5; units.shift()) amount /= step;
  const digits = Math.abs(amount) < 9.995 ? 2 : Math.abs(amount) < 99.95 ? 1 : 0;
  return amount.toLocaleString('en', {minimumFractionDigits: digits, maximumFractionDigits: digits}) + units[0];
}

/**
 * Writes an amount together with what it measures, as wording.Phrase does.
 * @param {number} amount
 * @param {Weighing} weighing
 */
function formatPhrase(amount, {measure, title}) {
  if (!amount) return `No ${title}`;
  return `${formatAmount(amount, measure)} ${measure.unit === 'nanoseconds' || measure.unit === 'bytes' ? 'of ' : ''}${title}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatCount(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * Writes a change with its sign, and with ~ in front if it is within noise.
 * @param {ReturnType<changeOf>} change
 * @param {Measure} measure
 */
function formatDelta({before, after, noise, real}, measure) {
  if (!real && (!noise || after === before)) return '0';
  return `${real ? '' : '~ '}${after > before ? '+' : ''}${formatAmount(after - before, measure)}`;
}

/**
 * Writes a change as a part of the old rate, as wording.Relative does.
 * @param {ReturnType<changeOf>} change
 */
function formatRelative({before, after}) {
  if (Math.abs(after - before) <= 1e-9 * after) return '0%';
  const percent = 100 * (after - before) / before;
  return !before ? 'new' : !after ? 'gone' : `${percent > 0 ? '+' : ''}${percent.toFixed(Math.abs(percent) < 10 ? 1 : 0)}%`;
}

/** @param {string} text */
function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {Span} span */
function formatSpan({from, to}) {
  return `${(from / 1e9).toFixed(2)}–${(to / 1e9).toFixed(2)} s`;
}

/** @param {number} share */
function formatShare(share) {
  return share > 0 && share < 0.0005 ? '<0.1%' : `${(100 * share || 0).toFixed(1)}%`;
}

/**
 * Makes an element. Names only ever enter the page as text nodes, through here or through textContent.
 * @param {string} tag
 * @param {...(string | Node)} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/**
 * Makes a button that does something when it is pressed.
 * @param {string} text
 * @param {string} title
 * @param {() => void} action
 */
function button(text, title, action) {
  const made = Object.assign(element('button', text), {title});
  made.addEventListener('click', event => isRepeat(event) || action());
  return made;
}

/**
 * Reports whether a click is the second of a double click. By then the first has put something else under the pointer.
 * @param {MouseEvent} event
 */
function isRepeat({detail}) {
  return detail > 1;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
