// What a photo shows: its rows, which are what a Session has made of all earlier events, with the
// pending events laid over them. That is only a preview, and the next rows are the truth.

import { classes, setPendingClasses } from './classes.js';
import { changed, data } from './dom.js';
import { inForce } from './events.js';
import { overlap } from './geometry.js';
import { host } from './host.js';

// Beside a Session's states, a page may call a model's box `suggested` while it is no label, and
// `far` if it is too far below its threshold to be shown unasked.
export const BY_PEOPLE = ['given', 'drawn', 'accepted'];
export const OFFERED = ['added', 'suggested'];
const OPEN = [...OFFERED, 'candidate', 'far'];
// A model's box that overlaps a person's by more than this will be taken for the same object.
const SAME_OBJECT = 0.45;

export const isOpen = (box) => OPEN.includes(box.state);
export const newPhoto = (fields) => ({ size: null, rows: null, complete: false, ...fields });

let pending = new Map();
let previews = new WeakMap();

// For when `host.stateOf` has changed its mind.
export function restate() {
  previews = new WeakMap();
  changed();
}

export function setRows(photo, rows) {
  photo.rows = rows;
  previews.delete(photo);
  changed();
}

// Takes in what `Session.sheet` gives.
export const setSheet = (photo, { boxes, ...fields }) =>
  setRows(Object.assign(photo, fields), boxes);

export function setPending(events) {
  const holding = inForce(events);
  pending = Map.groupBy(holding, (event) => event.photo);
  setPendingClasses(holding.filter(({ type }) => type === 'add_class'));
  restate();
}

function after(box, { type, to, segmentation }) {
  if (type === 'withdraw') return { ...box, before: null, ...box.before };
  const { class: classId, bbox, state, outline } = box;
  const isOwn = !box.before && ['drawn', 'rejected'].includes(state);
  return {
    ...box,
    before: box.before ?? (isOwn ? null : { class: classId, bbox, state, outline }),
    state: type === 'reject' ? 'rejected' : isOwn ? 'drawn' : 'accepted',
    by: null,
    ...(type === 'relabel' && { class: to }),
    ...(type === 'move' && { bbox: to, outline: null }),
    ...(segmentation && { outline: segmentation }),
  };
}

function preview(photo) {
  const boxes = new Map(photo.rows?.map((row) => [row.id, row]));
  const complete = new Map(photo.complete_classes?.map((id) => [id, true]));
  complete.set(null, photo.complete);
  const touched = new Set();
  for (const event of pending.get(photo.name) ?? []) {
    if (event.type === 'complete') complete.set(event.class, event.value);
    if (event.box === undefined) continue;
    const seen = { id: event.box, class: event.class, bbox: event.bbox, state: 'drawn' };
    boxes.set(event.box, after(boxes.get(event.box) ?? seen, event));
    touched.add(event.box);
  }

  const settled = [...touched]
    .map((id) => boxes.get(id))
    .filter((box) => !isOpen(box) && !box.crowd);
  const isRuledOut = (box) =>
    complete.get(null) ||
    complete.get(box.class) ||
    settled.some((other) => overlap(box, other) > SAME_OBJECT);
  const shown = [...boxes.values()]
    .filter((box) => !isOpen(box) || data.foundAreLabels || !isRuledOut(box))
    .map((box) => ({ ...box, state: host.stateOf(box, photo) }));
  return { boxes: shown, complete };
}

function previewOf(photo) {
  if (!previews.has(photo)) previews.set(photo, preview(photo));
  return previews.get(photo);
}

export const boxesOf = (photo) => previewOf(photo).boxes;
export const boxWith = (photo, id) => boxesOf(photo).find((box) => box.id === id);

// Of one class, or with null of all.
export function isComplete(photo, classId = null) {
  const { complete } = previewOf(photo);
  return Boolean(complete.get(null) || complete.get(classId));
}

// Those in the labels or on offer, and those in any further `states`.
export function shownBoxes(photo, ...states) {
  const shown = new Set([...BY_PEOPLE, ...OFFERED, ...states]);
  const inClass = (box) => classes.alone === null || box.class === classes.alone;
  return boxesOf(photo).filter(
    (box) => shown.has(box.state) && inClass(box) && host.shows(box, photo),
  );
}

// How far a box's score is from its threshold, in logits.
export function marginOf(box) {
  const logit = (p) => Math.log((p + 1e-6) / (1 - p + 1e-6));
  return Math.abs(logit(box.score) - logit(classes.byId.get(box.class)?.threshold ?? 0.5));
}
