// The boxes that join two stacks, and those of a waker or of a lock's holder. looks.go gives a function its look.

/** What the key and the tooltip say of each look. */
const looks = {
  handOver: {
    key: 'hand-over: from who asked to who did the work',
    label: 'Hand-over',
    meaning: 'The frames on the root side asked for this work. Another thread did it later, in the frames on the leaf side.',
  },
  wokenBy: {
    key: 'woken by',
    label: 'Wake-up',
    meaning: 'The wait ends here. Above is the stack that woke it, which is not the waiter\'s.',
  },
  waker: {
    key: 'the waker\'s stack',
    label: 'Waker',
    meaning: 'This is the waker\'s, not the waiter\'s. Its width is the waiting that it ended, and it counts in no total.',
  },
  heldBy: {
    key: 'held by',
    label: 'Lock',
    meaning: 'The waiter\'s stack ends here. Above is the stack of the thread that held the lock.',
  },
  holder: {
    key: 'the holder\'s stack',
    label: 'Holder',
    meaning: 'This is the holder\'s, not the waiter\'s. Its width is the waiting that it caused, and it counts in no total.',
  },
};

/**
 * Reports whether a function is drawn on top of a wait, and so is no part of the waiter's stack.
 * @param {Func} func
 */
function isOthers({look}) {
  return !!look && look !== 'handOver';
}

/**
 * Reports whether a function is a waker's or a holder's.
 * @param {{look?: Look}} func
 */
function isHollow({look}) {
  return look === 'waker' || look === 'holder';
}

/**
 * Reports whether a function is a marker between two stacks.
 * @param {Func} func
 */
function isMarker({look}) {
  return look === 'handOver' || look === 'wokenBy' || look === 'heldBy';
}

/**
 * Returns the colour of the first function with one of some looks, or nothing if there is none.
 * @param {PageData} data
 * @param {...Look} wanted
 */
function colourOfLook({functions, colours}, ...wanted) {
  const func = functions.find(({look}) => look && wanted.includes(look));
  return func && colours[func.colour];
}

/**
 * Returns the look of the stacks that lie on top of a value's waits, if it has waits.
 * @param {Weighing} weighing
 * @returns {'waker' | 'holder' | undefined}
 */
function othersOf({value, off}) {
  return off >= 0 ? 'waker' : value.startsWith('lock_wait') ? 'holder' : undefined;
}

/**
 * Makes an entry of the legend for each look that a tree can have.
 * @param {Tree} tree
 * @param {'light' | 'dark'} theme
 */
function legendOfLooks({profile: {data}, slice, inverted}, theme) {
  const others = !inverted && othersOf(slice.weighing);
  const marker = others === 'waker' ? 'wokenBy' : 'heldBy';
  return /** @type {Look[]} */ (others ? ['handOver', marker, others] : ['handOver']).flatMap(look => {
    const colour = colourOfLook(data, isHollow({look}) ? marker : look)?.[theme];
    if (!colour) return [];
    const mark = element('i');
    mark.style.cssText = `border-color: ${colour}; background: ${isHollow({look}) ? 'none' : colour}`;
    return [Object.assign(element('span', mark, looks[look].key), {title: looks[look].meaning})];
  });
}
