// The large picture: zooming, panning, picking a box and drawing one.

const stage = $('stage');
// Tags need this many pixels of a box's width, or they would bury a crowded image.
const TAGGED_WIDTH = 70;
const CLICK_PIXELS = 4;
const MAX_SCALE = 40;
const MARGIN = 60;
const HALO = 7;
const scene = { image: null, picture: null, view: null, boxes: [], selected: null, hidden: false };
let drag = null;

const fitted = (bbox, share) => viewOf(bbox, stage.clientWidth, stage.clientHeight, share);
const wholeImage = () => fitted([0, 0, ...scene.image.size], 0.97);

// The image cannot be pushed out of the frame: it fills it, but for a margin, or is centred.
function setView({ scale, x, y }) {
  const held = (offset, side, frame) => {
    const spare = frame - side * scale;
    return spare > 2 * MARGIN ? spare / 2 : clamp(offset, spare - MARGIN, MARGIN);
  };
  const [width, height] = scene.image.size;
  const { clientWidth, clientHeight } = stage;
  scene.view = { scale, x: held(x, width, clientWidth), y: held(y, height, clientHeight) };
  drawStage();
}

function zoomBy(factor, atX = stage.clientWidth / 2, atY = stage.clientHeight / 2) {
  const { scale, x, y } = scene.view;
  const least = wholeImage().scale;
  const by = clamp(scale * factor, least, Math.max(least, MAX_SCALE)) / scale;
  setView({ scale: scale * by, x: atX - (atX - x) * by, y: atY - (atY - y) * by });
}

// Moves only if the box is too small to judge, or not wholly in sight.
function bringIntoView(box) {
  const [x, y, width, height] = placed(box.bbox, scene.view);
  const inSight =
    Math.min(x, y) >= 0 && x + width <= stage.clientWidth && y + height <= stage.clientHeight;
  if (inSight && Math.max(width, height) >= TAGGED_WIDTH) return;
  const view = fitted(box.bbox, 0.2);
  setView(view.scale > wholeImage().scale ? view : wholeImage());
}

function tagOf(box) {
  const voter = box.state === 'vote' && box.voter;
  const parts = [voter, data.classes.length > 1 && box.class, isScored(box) && box.score.toFixed(2)];
  return parts.filter(Boolean).join(' ') || box.class;
}

function drawSpotlight(context, [x, y, width, height]) {
  const spot = new Path2D();
  spot.roundRect(x - HALO, y - HALO, width + 2 * HALO, height + 2 * HALO, HALO);
  const around = new Path2D(spot);
  around.rect(0, 0, stage.clientWidth, stage.clientHeight);
  context.fillStyle = '#0003';
  context.fill(around, 'evenodd');
  context.strokeStyle = '#fff';
  context.lineWidth = 2;
  context.stroke(spot);
}

function drawStage() {
  const { context } = blank(stage);
  const { image, picture, boxes, selected, view } = scene;
  drawPicture(context, image, picture, view);
  if (scene.hidden) return;
  if (selected) drawSpotlight(context, placed(selected.bbox, view));
  drawBoxes(context, boxes, view, 2);
  for (const box of boxes) {
    const tagged = box.state !== 'left' && box.bbox[2] * view.scale >= TAGGED_WIDTH;
    if (tagged && box !== selected) drawTag(context, tagOf(box), box, view);
  }
  if (selected) drawTag(context, tagOf(selected), selected, { ...view, y: view.y - HALO });
  if (drag?.bbox) drawBoxes(context, [{ bbox: drag.bbox, state: 'accepted' }], view, 2);
}

function pointInImage({ offsetX, offsetY }) {
  const { scale, x, y } = scene.view;
  return [(offsetX - x) / scale, (offsetY - y) / scale];
}

// The smallest, so that a box inside another can be picked.
function boxAt([px, py]) {
  const holds = ({ bbox: [x, y, w, h] }) => px >= x && px <= x + w && py >= y && py <= y + h;
  const area = ({ bbox }) => bbox[2] * bbox[3];
  const under = scene.boxes.filter((box) => box.state !== 'vote' && holds(box));
  return under.sort((a, b) => area(a) - area(b))[0] ?? null;
}

function spanning(a, b) {
  const [[x, right], [y, bottom]] = scene.image.size.map((side, axis) =>
    [a[axis], b[axis]].map((value) => clamp(value, 0, side)).sort((p, q) => p - q),
  );
  return [x, y, right - x, bottom - y].map((value) => Number(value.toFixed(2)));
}

stage.onpointerdown = (event) => {
  if (event.button) return;
  stage.setPointerCapture(event.pointerId);
  const { offsetX, offsetY, shiftKey: draws } = event;
  drag = { offsetX, offsetY, draws, from: pointInImage(event), view: scene.view, moved: false };
};

stage.onpointermove = (event) => {
  stage.style.cursor = event.shiftKey ? 'crosshair' : '';
  if (!drag) return;
  const [dx, dy] = [event.offsetX - drag.offsetX, event.offsetY - drag.offsetY];
  drag.moved ||= Math.hypot(dx, dy) > CLICK_PIXELS;
  if (!drag.moved) return;
  if (drag.draws) drag.bbox = spanning(drag.from, pointInImage(event));
  setView(drag.draws ? scene.view : { ...drag.view, x: drag.view.x + dx, y: drag.view.y + dy });
};

stage.onpointerup = () => {
  if (!drag) return;
  const { moved, bbox, from } = drag;
  drag = null;
  if (!moved) select(boxAt(from));
  else if (bbox?.[2] && bbox[3]) addBox(bbox);
  else drawStage();
};

stage.onpointercancel = () => (drag = null);

stage.onwheel = (event) => {
  event.preventDefault();
  // A pinch on a touchpad comes as small steps with the control key.
  const step = clamp(event.deltaY * (event.ctrlKey ? 0.01 : 0.002), -0.5, 0.5);
  zoomBy(Math.exp(-step), event.offsetX, event.offsetY);
};
