// The large picture with its boxes, and the part of it that is in view.

import { isOpen, shownBoxes } from './boxes.js';
import { classes, nameOf } from './classes.js';
import { $, changed, clamp, element, onChange } from './dom.js';
import { blank, drawBoxes, drawSpotlight, drawTag, tagPlace } from './drawing.js';
import { areaOf, overlap, placed, viewOf } from './geometry.js';
import { host } from './host.js';

export const stage = $('stage');
// A tag needs this many pixels of its box's width, or tags would bury a crowded photo.
const TAGGED_WIDTH = 26;
const MAX_TAGS = 150;
// A box is large enough to judge from this many pixels.
const JUDGED_SIDE = 48;
const MAX_SCALE = 40;
const MARGIN = 60;
const HANDLE = 8;
export const scene = {
  photo: null,
  // Until someone zooms, the view is null and follows `focus`, or else `home`, which is what Fit
  // goes back to. Each is a bbox with its share of the stage.
  view: null,
  focus: null,
  home: null,
  // Ids of boxes.
  selected: null,
  hovered: null,
  // Whether the selection came from the list of doubtful boxes, rather than from a click.
  walking: false,
  // The box that is being drawn, or that stands in for the one that it is a moved copy `of`.
  draft: null,
  hidden: false,
  // Functions of a context and a view, with which a page draws more.
  overlays: [],
};

export function showPhoto(photo, home = null) {
  // Every control of the editor acts on a photo, so none works before the first.
  $('editor').inert = false;
  if (photo !== scene.photo) {
    $('picture').removeAttribute('src');
    Object.assign(scene, { selected: null, hovered: null, draft: null, hidden: false });
  }
  if (photo !== scene.photo || String(home) !== String(scene.home)) {
    Object.assign(scene, { photo, home, view: null, focus: null });
    host.load(photo);
  }
  changed();
}

export function visibleBoxes() {
  if (!scene.photo) return [];
  const more = [$('show-left').checked && 'candidate', $('show-rejected').checked && 'rejected'];
  return shownBoxes(scene.photo, ...more);
}

// It may be a near miss or rejected while those are hidden, and is then shown all the same.
export function selectedBox() {
  if (!scene.photo || scene.selected === null) return undefined;
  return shownBoxes(scene.photo, 'candidate', 'far', 'rejected').find(
    ({ id }) => id === scene.selected,
  );
}

export function select(box) {
  Object.assign(scene, { selected: box?.id ?? null, walking: false });
  changed();
}

const fitted = (bbox, share) => viewOf(bbox, stage.clientWidth, stage.clientHeight, share);
const wholePhoto = () => fitted([0, 0, ...scene.photo.size], 0.97);

export function currentView() {
  const part = scene.focus ?? scene.home;
  const view = part && fitted(...part);
  return scene.view ?? (view?.scale > wholePhoto().scale ? held(view) : wholePhoto());
}

export function inPhoto([px, py]) {
  const { scale, x, y } = currentView();
  return [(px - x) / scale, (py - y) / scale];
}

// The photo cannot be pushed out of the frame: it fills it, but for a margin, or is centred.
function held({ scale, x, y }) {
  const along = (offset, side, frame) => {
    const room = frame - side * scale;
    return room > 2 * MARGIN ? room / 2 : clamp(offset, room - MARGIN, MARGIN);
  };
  const [width, height] = scene.photo.size;
  return { scale, x: along(x, width, stage.clientWidth), y: along(y, height, stage.clientHeight) };
}

export function setView(view, focus = null) {
  Object.assign(scene, { view: view && held(view), focus });
  changed();
}

export function zoomed({ scale, x, y }, factor, [atX, atY]) {
  const least = wholePhoto().scale;
  const by = clamp(scale * factor, least, Math.max(least, MAX_SCALE)) / scale;
  return { scale: scale * by, x: atX - (atX - x) * by, y: atY - (atY - y) * by };
}

export const stageCentre = () => [stage.clientWidth / 2, stage.clientHeight / 2];

export function zoomBy(factor, at = stageCentre()) {
  if (scene.photo?.size) setView(zoomed(currentView(), factor, at));
}

// Moves only if the box is too small to judge, or not wholly in sight.
export function bringIntoView(box) {
  const [x, y, width, height] = placed(box.bbox, currentView());
  const inSight =
    Math.min(x, y) >= 0 && x + width <= stage.clientWidth && y + height <= stage.clientHeight;
  if (!inSight || Math.max(width, height) < JUDGED_SIDE) setView(null, [box.bbox, 0.16]);
}

// A sharper picture takes the place of one that is shown only once it has arrived.
function showPicture(view) {
  const { photo } = scene;
  const [left, top, width, height] = placed([0, 0, ...photo.size], view).map((n) => `${n}px`);
  Object.assign($('sheet').style, { left, top, width, height });
  const wanted = host.pictureUrl(photo, Math.max(...photo.size) * view.scale * devicePixelRatio);
  const picture = $('picture');
  if (!wanted) return;
  if (!picture.getAttribute('src')) {
    Object.assign(picture, { src: wanted, onload: changed, wanted });
  } else if (
    wanted !== picture.wanted &&
    picture.naturalWidth < parseFloat(width) * devicePixelRatio
  ) {
    picture.wanted = wanted;
    element('img', { src: wanted, onload: () => scene.photo === photo && (picture.src = wanted) });
  }
}

export const captionOf = (box) =>
  nameOf(box.class) + (isOpen(box) ? ` ${box.score.toFixed(2)}` : '');

// Those that get a tag: the `special` ones, and others from the largest down where there is room.
function drawTags(context, boxes, special, view) {
  const roomy = (box) => box.state !== 'candidate' && box.bbox[2] * view.scale >= TAGGED_WIDTH;
  const others = classes.all.length > 1 || boxes.length < 2 ? boxes.filter(roomy) : [];
  const taken = [];
  for (const box of [...special, ...others.sort((a, b) => areaOf(b) - areaOf(a))]) {
    const text = special.includes(box) ? captionOf(box) : nameOf(box.class);
    const tag = { bbox: tagPlace(context, text, box, view) };
    if (taken.some((other) => overlap(tag, other) > 0)) continue;
    drawTag(context, text, box, tag.bbox);
    if (taken.push(tag) >= MAX_TAGS) return;
  }
}

// As shares of a box's width and height.
// prettier-ignore
const HANDLES = [[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0], [0.5, 1], [0, 0.5], [1, 0.5]];

function drawHandles(context, [x, y, width, height]) {
  Object.assign(context, { fillStyle: '#fff', strokeStyle: '#000', lineWidth: 1 });
  for (const [u, v] of HANDLES.slice(0, Math.min(width, height) > 5 * HANDLE ? 8 : 4)) {
    const square = [x + u * width - HANDLE / 2, y + v * height - HANDLE / 2, HANDLE, HANDLE];
    context.fillRect(...square);
    context.strokeRect(...square);
  }
}

function drawStage() {
  const { context, width, height } = blank($('overlay'));
  $('sheet').hidden = !scene.photo?.size;
  $('boxes-hidden').hidden = !scene.hidden;
  if (!scene.photo?.size) return;
  const view = currentView();
  showPicture(view);
  if (scene.hidden) return;

  const inSight = { bbox: [-view.x, -view.y, width, height].map((n) => n / view.scale) };
  const chosen = scene.draft ?? selectedBox();
  const boxes = visibleBoxes().filter((box) => box.id !== chosen?.id && overlap(box, inSight) > 0);
  const hovered = boxes.filter((box) => box.id === scene.hovered);
  const exists = chosen?.id !== undefined;
  if (exists) drawSpotlight(context, placed(chosen.bbox, view), 0.22);
  scene.overlays.forEach((draw) => draw(context, view));
  drawBoxes(context, boxes, view, 2);
  drawBoxes(context, hovered, view, 3.5);
  if (chosen) drawBoxes(context, [chosen], view, 3);
  drawTags(context, boxes, chosen && chosen.class !== null ? [chosen, ...hovered] : hovered, view);
  if (exists) drawHandles(context, placed(chosen.bbox, view));
}

onChange(() => stage.checkVisibility() && drawStage());
new ResizeObserver(changed).observe(stage);
