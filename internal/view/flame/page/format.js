// Amounts as text, spelled as kprof report spells them.

/**
 * @param {number} amount
 * @param {Measure} measure
 */
function formatAmount(amount, {unit}) {
  let step = 1000;
  let units = Math.abs(amount) >= 1e7 ? ['', ' k', ' M', ' G', ' T'] : [''];
  if (unit === 'nanoseconds') units = [' ns', ' µs', ' ms', ' s'];
  if (unit === 'bytes') [step, units] = [1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB']];
  if (amount === 0 || (units.length === 1 && Number.isInteger(amount))) return amount.toLocaleString('en');
  for (; units.length > 1 && Math.abs(amount) >= step - 0.5; units.shift()) amount /= step;
  const digits = Math.abs(amount) < 9.995 ? 2 : Math.abs(amount) < 99.95 ? 1 : 0;
  return amount.toLocaleString('en', {minimumFractionDigits: digits, maximumFractionDigits: digits}) + units[0];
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

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
