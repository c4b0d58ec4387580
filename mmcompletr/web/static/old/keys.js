// The keyboard. A page adds its own to these tables, which go by the key in lower case.

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const forEachKey = (keys, action) =>
  Object.fromEntries(keys.map((key, i) => [key, (e) => action(key, e, i)]));
const DIGITS = [...'123456789'];

const PAGE_KEYS = {
  z: (event) => (event.shiftKey ? redo() : undo()),
  y: redo,
  '?': () => $('help').showModal(),
};
const EDITOR_KEYS = {
  ...forEachKey(DIGITS, (key, event, label) => chooseClass(classes.names[label])),
  ...forEachKey(Object.keys(ARROWS), (key, event) => {
    const [across, down] = ARROWS[key];
    if (event.shiftKey) nudge(ARROWS[key], event.altKey, event.repeat);
    else if (across) stepImage(across);
    else stepBox(down);
  }),
  ...forEachKey(['r', 'delete', 'backspace'], () => settle(deleting)),
  a: (event) => (event.shiftKey ? acceptAll() : settle(accepting)),
  u: () => settle(withdrawing),
  b: () => scene.image.rows && placeBox(),
  c: toggleComplete,
  k: () => $('add-class').click(),
  o: () => showAlone(classes.alone === null ? (selectedBox()?.class ?? classes.pen) : null),
  n: () => $('show-left').click(),
  x: () => $('show-rejected').click(),
  f: () => $('fit').click(),
  ...forEachKey(['+', '='], () => $('zoom-in').click()),
  '-': () => $('zoom-out').click(),
  h: () => {
    scene.hidden = !scene.hidden;
    changed();
  },
  escape: () => {
    if (scene.draft) cancelGesture();
    else if (selectedBox()) select(null);
    else store.leave();
  },
};
const GRID_KEYS = {
  ...forEachKey(
    DIGITS,
    (key, event, label) => focusedItem() && rename(focusedItem(), classes.names[label]),
  ),
  ...forEachKey(Object.keys(ARROWS), (key) => stepTile(...ARROWS[key])),
  ...forEachKey(['x', 'r', 'delete', 'backspace'], () => toggleMark('wrong')),
  u: () => toggleMark('unsure'),
  o: () => focusedItem() && openItem(focusedItem()),
  enter: (event) => event.repeat || settleGrid(),
};

addEventListener('keydown', (event) => {
  const [key, { target }] = [event.key?.toLowerCase(), event];
  const isTyped = target.matches('select, input:not([type=checkbox], [type=range])');
  const isSlid = target.matches('[type=range]') && key in ARROWS;
  const isPressed = key === 'enter' && target.matches('button:not(.crop), a');
  const isNudge = event.shiftKey && key in ARROWS;
  const isBrowsers =
    (event.ctrlKey || event.metaKey || event.altKey) && !isNudge && !'szy[]'.includes(key);
  if (isTyped || isSlid || isPressed || isBrowsers || document.querySelector('.popup[open]'))
    return;
  const own = stage.checkVisibility() ? EDITOR_KEYS : $('grid').checkVisibility() ? GRID_KEYS : {};
  const action = own[key] ?? PAGE_KEYS[key];
  if (!action || (own === EDITOR_KEYS && !scene.image)) return;
  event.preventDefault();
  action(event);
});

for (const button of document.querySelectorAll('.show-help'))
  button.onclick = () => $('help').showModal();
