// Mouse, pen and fingers on the stage. A drag draws, unless it starts on the selected box.

import { classes } from './classes.js';
import { changed, clamp } from './dom.js';
import { finishDraft } from './editing.js';
import { areaOf, cornersOf, dragged, placed, spanning } from './geometry.js';
import { host } from './host.js';
import {
  currentView,
  inPhoto,
  scene,
  select,
  selectedBox,
  setView,
  stage,
  visibleBoxes,
  zoomBy,
  zoomed,
} from './stage.js';

// In pixels of the screen. Fingers get twice as many.
const CLICK_PIXELS = 4;
const GRIP_PIXELS = 8;
const pointers = new Map();
let gesture = null;
let spaceHeld = false;

export const isDragging = () => gesture !== null;

export function cancelGesture() {
  gesture = scene.draft = null;
  changed();
}

function pointOf({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

const slackOf = (event, pixels) => (event.pointerType === 'touch' ? 2 : 1) * pixels;

// What a press at a point would take hold of: nothing, the selected box, or edges of it.
function holdAt(point, reach) {
  const box = selectedBox();
  if (!box || box.state === 'rejected' || scene.hidden) return null;
  const [start, end] = cornersOf(placed(box.bbox, currentView()));
  if (point.some((value, axis) => value < start[axis] - reach || value > end[axis] + reach))
    return null;
  const grip = point.map((value, axis) => {
    const inward = Math.min(reach, (end[axis] - start[axis]) / 4);
    return value < start[axis] + inward ? 0 : value > end[axis] - inward ? 1 : null;
  });
  return { box, grip: grip.some((edge) => edge !== null) ? grip : null };
}

function cursorFor(hold) {
  if (spaceHeld) return 'grab';
  if (!hold?.grip) return hold ? 'move' : '';
  return `${['n', 's'][hold.grip[1]] ?? ''}${['w', 'e'][hold.grip[0]] ?? ''}-resize`;
}

// From the smallest, so that a box inside another can be picked.
function boxesAt(point) {
  const [px, py] = inPhoto(point);
  const holds = ({ bbox: [x, y, w, h] }) => px >= x && px <= x + w && py >= y && py <= y + h;
  const boxes = scene.hidden ? [] : visibleBoxes().filter(holds);
  return boxes.sort((a, b) => areaOf(a) - areaOf(b));
}

// Another click on the same spot picks the next box under it.
function clickAt(point, event) {
  const under = boxesAt(point);
  if (host.clicked(inPhoto(point), event, under[0])) return;
  select(under[(under.findIndex((box) => box.id === scene.selected) + 1) % under.length]);
}

// The middle of all pointers, and how far two are apart.
function spread() {
  const [a, b = a] = pointers.values();
  return {
    middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2],
    span: Math.hypot(a[0] - b[0], a[1] - b[1]),
  };
}

function panning() {
  const [view, from] = [currentView(), spread()];
  const move = () => {
    const { middle, span } = spread();
    const { scale, x, y } = zoomed(view, from.span ? span / from.span : 1, from.middle);
    setView({ scale, x: x + middle[0] - from.middle[0], y: y + middle[1] - from.middle[1] });
  };
  return { move, end: () => {} };
}

function editing(event) {
  const [pressed, slack, { size }] = [pointOf(event), slackOf(event, CLICK_PIXELS), scene.photo];
  const [from, hold] = [inPhoto(pressed), holdAt(pressed, slackOf(event, GRIP_PIXELS))];
  const box = hold?.box ?? { class: classes.pen, colour: classes.pen === null ? '#fff' : null };
  const move = (point) => {
    if (!scene.draft && Math.hypot(point[0] - pressed[0], point[1] - pressed[1]) <= slack) return;
    const to = inPhoto(point);
    const bbox = hold
      ? dragged(box.bbox, [to[0] - from[0], to[1] - from[1]], hold.grip, size)
      : spanning(from, to, size);
    scene.draft = { of: hold?.box, ...box, state: 'accepted', outline: null, bbox };
    scene.hidden = false;
    changed();
  };
  return { move, end: () => (scene.draft ? finishDraft() : clickAt(pressed, event)) };
}

stage.onpointerdown = (event) => {
  if (!scene.photo?.rows) return;
  // The browser would drag selected text about, and cancel the gesture.
  getSelection().removeAllRanges();
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, pointOf(event));
  scene.draft = null;
  const pans = pointers.size > 1 || event.button || spaceHeld;
  gesture = { ...(pans ? panning() : editing(event)), photo: scene.photo };
};

stage.onpointermove = (event) => {
  // A key may have turned to another photo.
  if (gesture && gesture.photo !== scene.photo) cancelGesture();
  if (!scene.photo?.rows) return;
  const point = pointOf(event);
  if (pointers.has(event.pointerId)) pointers.set(event.pointerId, point);
  if (gesture) return gesture.move(point);
  stage.style.cursor = cursorFor(holdAt(point, GRIP_PIXELS));
  hover(boxesAt(point)[0]?.id ?? null);
};

function hover(id) {
  if (id !== scene.hovered) changed();
  scene.hovered = id;
}

stage.onpointerup = (event) => {
  pointers.delete(event.pointerId);
  const ended = gesture;
  gesture = null;
  if (ended?.photo === scene.photo) ended.end();
};

stage.onpointercancel = (event) => {
  pointers.delete(event.pointerId);
  cancelGesture();
};

stage.onpointerleave = () => hover(null);
stage.oncontextmenu = stage.ondragstart = (event) => event.preventDefault();

stage.onwheel = (event) => {
  event.preventDefault();
  // A pinch on a touchpad comes as small steps with the control key.
  const step = clamp(event.deltaY * (event.ctrlKey ? 0.01 : 0.002), -0.5, 0.5);
  zoomBy(Math.exp(-step), pointOf(event));
};

for (const type of ['keydown', 'keyup', 'blur']) {
  addEventListener(type, (event) => {
    if (type !== 'blur' && (event.key !== ' ' || event.target !== stage)) return;
    spaceHeld = type === 'keydown';
    stage.style.cursor = cursorFor(null);
  });
}
