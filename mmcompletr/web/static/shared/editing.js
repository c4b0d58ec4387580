// What the editor's keys and buttons do to the open photo.

import { OFFERED, isComplete, isOpen, marginOf } from './boxes.js';
import { addClass, classes, showAlone } from './classes.js';
import { changed, clamp } from './dom.js';
import {
  accepting,
  declaring,
  drawing,
  moving,
  rejecting,
  relabelling,
  withdrawing,
} from './events.js';
import { dragged, spanning } from './geometry.js';
import { host } from './host.js';
import {
  bringIntoView,
  currentView,
  inPhoto,
  scene,
  select,
  selectedBox,
  stageCentre,
  visibleBoxes,
} from './stage.js';
import { say, takingBack } from './steps.js';

// In pixels of the screen.
const NUDGE_PIXELS = 2;
const LEAST_PIXELS = 3;
const NEW_BOX_PIXELS = 80;

// One step, after which the box with the id `selected` is. It is taken back where it can be seen.
export function edit(events, selected = null, photo = scene.photo) {
  const before = scene.selected;
  scene.selected = selected;
  return say(events, (undone) => {
    if (photo !== scene.photo) host.open(photo);
    scene.selected = undone ? before : selected;
  });
}

export function visit(box) {
  select(box);
  scene.walking = true;
  if (box) bringIntoView(box);
}

export function doubtfulBoxes() {
  const open = visibleBoxes().filter(isOpen);
  return open.sort((a, b) => marginOf(a) - marginOf(b));
}

export const rankIn = (boxes) => boxes.findIndex(({ id }) => id === scene.selected);

// The open boxes from the least certain, and then the others from the top.
export function stepBox(step) {
  const others = visibleBoxes().filter((box) => !isOpen(box));
  const boxes = [...doubtfulBoxes(), ...others.sort((a, b) => a.bbox[1] - b.bbox[1])];
  visit(boxes[clamp(rankIn(boxes) + step, 0, boxes.length - 1)]);
}

export const stepPhoto = (step) => host.neighbour(step) && host.open(host.neighbour(step));

// Says something of the selected box, and goes on to the next doubt if the person is walking them.
function settle(saying, applies = () => true) {
  const box = selectedBox();
  if (!box || !applies(box)) return;
  const rank = Math.max(rankIn(doubtfulBoxes()), 0);
  edit([saying(scene.photo, box)]);
  const left = doubtfulBoxes();
  if (scene.walking && left.length) visit(left[Math.min(rank, left.length - 1)]);
}

export const canAccept = (box) => !['drawn', 'accepted'].includes(box.state);
export const accept = () => settle(accepting, canAccept);
export const reject = () => settle(rejecting, (box) => box.state !== 'rejected');
export const withdraw = () => settle(withdrawing, (box) => box.before);
export const offeredBoxes = () => visibleBoxes().filter((box) => OFFERED.includes(box.state));
const acceptingAll = () => offeredBoxes().map((box) => accepting(scene.photo, box));
export const acceptAll = () => offeredBoxes().length && edit(acceptingAll());

// Until the boxes have arrived, there is nothing to vouch for.
export const canDeclare = () =>
  Boolean(scene.photo.rows) && (classes.alone === null || !isComplete(scene.photo));

// The steps that have declared a photo complete, by its name and the class.
const declarations = new Map();

// Declares the boxes in sight to be all there are, or takes back all that this did. It does not go
// by the checkbox, which may be a frame behind.
export function toggleComplete() {
  if (!canDeclare()) return;
  const [{ photo }, { alone }] = [scene, classes];
  const key = JSON.stringify([photo.name, alone]);
  if (isComplete(photo, alone)) {
    const step = declarations.get(key);
    edit([...(step ? takingBack(step) : []), declaring(photo, alone, false)]);
  } else declarations.set(key, edit([...acceptingAll(), declaring(photo, alone, true)]));
}

export function relabel(box, id) {
  if (id !== box.class) edit([relabelling(scene.photo, box, id)], box.id);
}

// A new box is left unselected, so that choosing a class for the next one does not touch it.
export async function finishDraft() {
  const { draft, photo } = scene;
  const isBox = Math.min(...draft.bbox.slice(2)) * currentView().scale >= LEAST_PIXELS;
  if (isBox) draft.class ??= await addClass('What is this?');
  scene.draft = null;
  if (isBox && draft.of) edit([moving(photo, draft.of, draft.bbox)], draft.id, photo);
  else if (isBox && draft.class !== null) edit([drawing(photo, draft)], null, photo);
  changed();
}

// For the keyboard: a box in the middle of the view, to be moved and sized with the arrows.
export async function placeBox() {
  const { photo } = scene;
  if (!photo.rows) return;
  const like = visibleBoxes().findLast((box) => box.class === classes.pen);
  const side = NEW_BOX_PIXELS / currentView().scale;
  const [width, height] = like?.bbox.slice(2) ?? [side, side];
  const [x, y] = inPhoto(stageCentre());
  const corner = (sign) => [x + (sign * width) / 2, y + (sign * height) / 2];
  const bbox = spanning(corner(-1), corner(1), photo.size);
  const box = { class: classes.pen ?? (await addClass('What is the box for?')), bbox };
  if (box.class === null) return;
  const event = drawing(photo, box);
  edit([event], event.box, photo);
}

// A draft grows for as long as the key is held, so that one undo takes it all back.
export function nudge(direction, resizes, repeating) {
  const box = scene.draft ?? selectedBox();
  if (!box || box.state === 'rejected') return;
  const step = (NUDGE_PIXELS * (repeating ? 3 : 1)) / currentView().scale;
  const shift = direction.map((sign) => sign * step);
  const bbox = dragged(box.bbox, shift, resizes && [1, 1], scene.photo.size);
  scene.draft = { of: box, ...box, state: 'accepted', outline: null, bbox };
  addEventListener('keyup', () => scene.draft && finishDraft(), { once: true });
  changed();
}

export function takePen(id) {
  classes.pen = id;
  if (classes.alone !== null) showAlone(id);
  select(null);
}

// A number key: for the selected box or, if there is none, for the next that is drawn.
export function chooseClass(id) {
  const box = selectedBox();
  if (!box) takePen(id);
  else if (id === box.class) accept();
  else if (scene.walking) settle((photo) => relabelling(photo, box, id));
  else relabel(box, id);
}
