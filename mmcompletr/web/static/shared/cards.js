// A small picture of a photo, with its boxes.

import { BY_PEOPLE, OFFERED, boxesOf, isComplete, shownBoxes } from './boxes.js';
import { classes } from './classes.js';
import { counted, element, themed } from './dom.js';
import { blank, drawBoxes } from './drawing.js';
import { placed, viewOf } from './geometry.js';
import { host } from './host.js';

export const CARD_PIXELS = 480;
export const photoOfCard = new WeakMap();
const drawnOnCard = new WeakMap();

export function makeCard(photo) {
  const src = host.pictureUrl(photo, CARD_PIXELS);
  const onerror = ({ target }) => target.remove();
  const picture = src ? element('img', { loading: 'lazy', alt: '', src, onerror }) : '';
  const card = element(
    'button',
    { className: 'card', title: photo.name, onclick: () => host.open(photo) },
    element('span', { className: 'frame' }, picture, element('canvas', { width: 0 })),
    element('span', { className: 'name' }, photo.name),
    element('span', { className: 'counts' }),
  );
  photoOfCard.set(card, photo);
  return card;
}

export function drawCard(card) {
  const [photo, canvas] = [photoOfCard.get(card), card.querySelector('canvas')];
  if (!photo.size) return;
  const content = [boxesOf(photo), classes.alone, canvas.clientWidth];
  if (canvas.width && drawnOnCard.get(card)?.every((part, i) => part === content[i])) return;
  drawnOnCard.set(card, content);

  const boxes = shownBoxes(photo);
  const { context, width, height } = blank(canvas);
  const view = viewOf([0, 0, ...photo.size], width, height);
  context.fillStyle = themed('sheet');
  if (!card.querySelector('img')) context.fillRect(...placed([0, 0, ...photo.size], view));
  drawBoxes(context, boxes, view, width > 200 ? 1.5 : 1);
  const kinds = [
    ['people', BY_PEOPLE, 'by people'],
    ['kept', OFFERED, 'by the model'],
  ];
  const counts = kinds.flatMap(([className, states, title]) => {
    const count = boxes.filter((box) => states.includes(box.state)).length;
    return count ? element('span', { className, title }, counted(count)) : [];
  });
  const mark = isComplete(photo) ? element('b', { title: 'Nothing is missing here' }, '✓') : '';
  card.querySelector('.counts').replaceChildren(mark, ...counts);
}
