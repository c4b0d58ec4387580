// The run's photos, whose boxes are fetched as they are needed.

import { newPhoto, setRows } from '../shared/boxes.js';
import { $, data, element } from '../shared/dom.js';

export const photos = data.photos.map((photo, position) => newPhoto({ ...photo, position }));
export const photosByName = new Map(photos.map((photo) => [photo.name, photo]));
export const fileUrl = (name) => `${data.folder}/${name}`;

// Data comes as a script, which is the only way for a page from a disk to load more. If it is
// missing and there is no `fallback`, the page says so and the promise stays open.
export function fetchScript(name, fallback) {
  return new Promise((receive) => {
    const explain = () => $('missing').open || $('missing').showModal();
    const onerror = () => (fallback ? receive(fallback) : explain());
    document.head.append(element('script', { src: fileUrl(name), receive, onerror }));
  });
}

const classId = (label) => data.classes[label].id;

function takeIn(photo, { boxes, votes }) {
  photo.votes = votes.map(([of, label, voter, bbox]) => {
    return { of, class: classId(label), voter, bbox, state: 'vote' };
  });
  setRows(photo, boxes);
}

const arrivals = new Map();

export function loadBoxes(photo) {
  const chunk = Math.floor(photo.position / data.photosPerChunk);
  const takeInAll = (sheets) =>
    sheets.forEach((sheet, i) => takeIn(photos[chunk * data.photosPerChunk + i], sheet));
  if (!arrivals.has(chunk)) arrivals.set(chunk, fetchScript(data.chunks[chunk]).then(takeInAll));
  return arrivals.get(chunk);
}

export const loadAllBoxes = () => Promise.all(photos.map(loadBoxes));
