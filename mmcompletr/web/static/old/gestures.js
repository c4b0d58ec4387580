// Mouse, pen and fingers on the stage. A drag draws, unless it starts on the selected box.

// In pixels of the screen. Fingers get twice as many.
const CLICK_PIXELS = 4;
const GRIP_PIXELS = 8;
const pointers = new Map();
let gesture = null;
let spaceHeld = false;

function pointOf({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

function inImage([px, py]) {
  const { scale, x, y } = currentView();
  return [(px - x) / scale, (py - y) / scale];
}

const slackOf = (event, pixels) => (event.pointerType === 'touch' ? 2 : 1) * pixels;
const rounded = (bbox) => bbox.map((value) => Number(value.toFixed(2)));
const cornersOf = ([x, y, width, height]) => [
  [x, y],
  [x + width, y + height],
];

function spanning(a, b) {
  const [[x, right], [y, bottom]] = scene.image.size.map((side, axis) =>
    [a[axis], b[axis]].map((value) => clamp(value, 0, side)).sort((p, q) => p - q),
  );
  return rounded([x, y, right - x, bottom - y]);
}

// `grip` says for each axis which edge moves: 0 the first, 1 the last. Without it, the box moves.
function dragged(bbox, shift, grip) {
  if (!grip) {
    const room = (axis) => Math.max(scene.image.size[axis] - bbox[axis + 2], 0);
    return rounded([
      ...shift.map((by, axis) => clamp(bbox[axis] + by, 0, room(axis))),
      ...bbox.slice(2),
    ]);
  }
  const corners = cornersOf(bbox);
  grip.forEach((edge, axis) => edge === null || (corners[edge][axis] += shift[axis]));
  return spanning(...corners);
}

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
  const [px, py] = inImage(point);
  const holds = ({ bbox: [x, y, w, h] }) => px >= x && px <= x + w && py >= y && py <= y + h;
  return scene.hidden
    ? []
    : visibleBoxes()
        .filter(holds)
        .sort((a, b) => areaOf(a) - areaOf(b));
}

// Another click on the same spot picks the next box under it.
function clickAt(point) {
  const under = boxesAt(point);
  select(under[(under.findIndex((box) => box.key === scene.selected) + 1) % under.length]);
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
  const [pressed, slack] = [pointOf(event), slackOf(event, CLICK_PIXELS)];
  const [from, hold] = [inImage(pressed), holdAt(pressed, slackOf(event, GRIP_PIXELS))];
  const move = (point) => {
    if (!scene.draft && Math.hypot(point[0] - pressed[0], point[1] - pressed[1]) <= slack) return;
    const to = inImage(point);
    const bbox = hold
      ? dragged(hold.box.bbox, [to[0] - from[0], to[1] - from[1]], hold.grip)
      : spanning(from, to);
    scene.draft = {
      class: classes.pen,
      colour: classes.pen ? undefined : '#fff',
      ...hold?.box,
      bbox,
      state: 'accepted',
    };
    changed();
  };
  return { move, end: () => (scene.draft ? finishDraft() : clickAt(pressed)) };
}

function cancelGesture() {
  gesture = scene.draft = null;
  changed();
}

stage.onpointerdown = (event) => {
  if (!scene.image?.rows) return;
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, pointOf(event));
  scene.draft = null;
  gesture = pointers.size > 1 || event.button || spaceHeld ? panning() : editing(event);
};

stage.onpointermove = (event) => {
  if (!scene.image?.rows) return;
  const point = pointOf(event);
  if (pointers.has(event.pointerId)) pointers.set(event.pointerId, point);
  if (gesture) return gesture.move(point);
  stage.style.cursor = cursorFor(holdAt(point, GRIP_PIXELS));
  hover(boxesAt(point)[0]?.key ?? null);
};

function hover(key) {
  if (key !== scene.hovered) changed();
  scene.hovered = key;
}

stage.onpointerup = (event) => {
  pointers.delete(event.pointerId);
  const ended = gesture;
  gesture = null;
  ended?.end();
};

stage.onpointercancel = (event) => {
  pointers.delete(event.pointerId);
  cancelGesture();
};

stage.onpointerleave = () => hover(null);
stage.oncontextmenu = (event) => event.preventDefault();

stage.onwheel = (event) => {
  event.preventDefault();
  // A pinch on a touchpad comes as small steps with the control key.
  const step = clamp(event.deltaY * (event.ctrlKey ? 0.01 : 0.002), -0.5, 0.5);
  if (scene.image?.size) zoomBy(Math.exp(-step), pointOf(event));
};

for (const type of ['keydown', 'keyup', 'blur']) {
  addEventListener(type, (event) => {
    if (type !== 'blur' && (event.key !== ' ' || event.target !== stage)) return;
    spaceHeld = type === 'keydown';
    stage.style.cursor = cursorFor(null);
  });
}
