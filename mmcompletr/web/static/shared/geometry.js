// A bbox is left, top, width and height. A view puts a photo's point p at p * scale + (x, y).

import { clamp } from './dom.js';

export const areaOf = ({ bbox }) => bbox[2] * bbox[3];

// Their IoU.
export function overlap({ bbox: a }, { bbox: b }) {
  const width = Math.min(a[0] + a[2], b[0] + b[2]) - Math.max(a[0], b[0]);
  if (width <= 0) return 0;
  const shared = width * Math.max(Math.min(a[1] + a[3], b[1] + b[3]) - Math.max(a[1], b[1]), 0);
  return shared / (a[2] * a[3] + b[2] * b[3] - shared);
}

// The view that centres a bbox in a frame, of which it takes up a `share`.
export function viewOf([left, top, width, height], frameWidth, frameHeight, share = 1) {
  const scale =
    share * Math.min(frameWidth / Math.max(width, 1), frameHeight / Math.max(height, 1));
  const x = frameWidth / 2 - (left + width / 2) * scale;
  return { scale, x, y: frameHeight / 2 - (top + height / 2) * scale };
}

export function placed([left, top, width, height], { scale, x, y }) {
  return [left * scale + x, top * scale + y, width * scale, height * scale];
}

const rounded = (bbox) => bbox.map((value) => Number(value.toFixed(2)));

export const cornersOf = ([x, y, width, height]) => [
  [x, y],
  [x + width, y + height],
];

// The bbox between two points, inside a photo of this `size`.
export function spanning(a, b, size) {
  const [[x, right], [y, bottom]] = size.map((side, axis) =>
    [a[axis], b[axis]].map((value) => clamp(value, 0, side)).sort((p, q) => p - q),
  );
  return rounded([x, y, right - x, bottom - y]);
}

// `grip` says for each axis which edge moves: 0 the first, 1 the last. Without it, the box moves.
export function dragged(bbox, shift, grip, size) {
  if (!grip) {
    const room = (axis) => Math.max(size[axis] - bbox[axis + 2], 0);
    const corner = shift.map((by, axis) => clamp(bbox[axis] + by, 0, room(axis)));
    return rounded([...corner, ...bbox.slice(2)]);
  }
  const corners = cornersOf(bbox);
  grip.forEach((edge, axis) => edge === null || (corners[edge][axis] += shift[axis]));
  return spanning(...corners, size);
}
