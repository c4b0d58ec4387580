// The keyboard. A page adds its own to these tables, which go by the key in lower case.

import { classes, showAlone } from './classes.js';
import { $, changed } from './dom.js';
import * as editing from './editing.js';
import { cancelGesture } from './gestures.js';
import * as tiles from './grid.js';
import { host } from './host.js';
import './panel.js';
import { scene, select, selectedBox, stage } from './stage.js';
import { redo, undo } from './steps.js';

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const forEachKey = (keys, action) =>
  Object.fromEntries(keys.map((key) => [key, (event) => action(key, event)]));
const forEachClass = (action) =>
  forEachKey([...'123456789'], (key) => classes.all[key - 1] && action(classes.all[key - 1].id));

export const PAGE_KEYS = {
  z: (event) => (event.shiftKey ? redo() : undo()),
  y: redo,
  '?': () => $('help').showModal(),
};
export const EDITOR_KEYS = {
  ...forEachClass(editing.chooseClass),
  ...forEachKey(Object.keys(ARROWS), (key, event) => {
    const [across, down] = ARROWS[key];
    if (event.shiftKey) editing.nudge(ARROWS[key], event.altKey, event.repeat);
    else if (across) editing.stepPhoto(across);
    else editing.stepBox(down);
  }),
  ...forEachKey(['r', 'delete', 'backspace'], editing.reject),
  a: (event) => (event.shiftKey ? editing.acceptAll() : editing.accept()),
  u: editing.withdraw,
  b: editing.placeBox,
  c: editing.toggleComplete,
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
    else host.leave();
  },
};
const GRID_KEYS = {
  ...forEachClass((id) => tiles.onFocused((item) => tiles.reclassify(item, id))),
  ...forEachKey(Object.keys(ARROWS), (key) => tiles.stepTile(...ARROWS[key])),
  ...forEachKey(['x', 'r', 'delete', 'backspace'], () => tiles.onFocused(tiles.toggleWrong)),
  u: () => tiles.onFocused(tiles.toggleSkipped),
  o: () => tiles.onFocused(tiles.openItem),
  enter: (event) => event.repeat || tiles.confirm(),
};

addEventListener('keydown', (event) => {
  const [key, { target }] = [event.key?.toLowerCase(), event];
  const isTyped = target.matches('select, input:not([type=checkbox], [type=range])');
  const isSlid = target.matches('[type=range]') && key in ARROWS;
  const isPressed = key === 'enter' && target.matches('button:not(.crop), a, summary');
  const isNudge = event.shiftKey && key in ARROWS;
  const isBrowsers =
    (event.ctrlKey || event.metaKey || event.altKey) && !isNudge && !'szy[]'.includes(key);
  if (isTyped || isSlid || isPressed || isBrowsers || document.querySelector('.popup[open]'))
    return;
  const own = stage.checkVisibility() ? EDITOR_KEYS : $('grid').checkVisibility() ? GRID_KEYS : {};
  const action = own[key] ?? PAGE_KEYS[key];
  if (!action || (own === EDITOR_KEYS && !scene.photo)) return;
  event.preventDefault();
  action(event);
});

for (const button of document.querySelectorAll('.show-help'))
  button.onclick = () => $('help').showModal();
