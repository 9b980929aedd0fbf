// The boxes that join two stacks, and those of a waker. looks.go gives a function its look.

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
};

/**
 * Reports whether a function is drawn on top of a wait, and so is no part of the waiter's stack.
 * @param {Func} func
 */
function isWakers({look}) {
  return look === 'wokenBy' || look === 'waker';
}

/**
 * Reports whether a function is a marker between two stacks.
 * @param {Func} func
 */
function isMarker({look}) {
  return look === 'handOver' || look === 'wokenBy';
}

/**
 * Returns the colour of the first function with a look, or nothing if there is none.
 * @param {PageData} data
 * @param {Look} look
 */
function colourOfLook({functions, colours}, look) {
  const func = functions.find(candidate => candidate.look === look);
  return func && colours[func.colour];
}

/**
 * Makes an entry of the legend for each look that a view can have.
 * @param {PageData} data
 * @param {View} view
 * @param {'light' | 'dark'} theme
 */
function legendOfLooks(data, view, theme) {
  const hasWakers = view.value !== 'cpu' && view.view !== 'callers';
  return /** @type {Look[]} */ (hasWakers ? ['handOver', 'wokenBy', 'waker'] : ['handOver']).flatMap(look => {
    const colour = colourOfLook(data, look === 'waker' ? 'wokenBy' : look)?.[theme];
    if (!colour) return [];
    const mark = element('i');
    mark.style.cssText = `border-color: ${colour}; background: ${look === 'waker' ? 'none' : colour}`;
    return [Object.assign(element('span', mark, looks[look].key), {title: looks[look].meaning})];
  });
}
