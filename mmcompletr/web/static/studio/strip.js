// The list of photos beside the editor. Only the cards in sight exist, so any number is as fast.

import { drawCard, makeCard } from '../shared/cards.js';
import { $, changed, clamp, counted, element, onChange, toast } from '../shared/dom.js';
import { event, onPhoto } from '../shared/events.js';
import { say } from '../shared/steps.js';
import { link } from './link.js';
import { listPhotos, refresh, run } from './store.js';
import { nameOfPerson } from './team.js';
import { go, place } from './views.js';

const CARD_HEIGHT = 132;
// `wanted` names a photo to open once it is listed again.
const strip = { photos: [], of: null, cards: new Map(), followed: null, wanted: null };

function filterStrip() {
  const text = $('search').value.trim().toLowerCase();
  strip.of = run.photos;
  strip.photos = run.photos.filter(({ name }) => name.toLowerCase().includes(text));
  strip.cards.clear();
  $('cards').replaceChildren();
  $('cards').style.height = `${strip.photos.length * CARD_HEIGHT}px`;
  $('no-match').hidden = strip.photos.length > 0;
}

// The open photo may have left the run, or moved in the list.
function followListing() {
  filterStrip();
  const { name, position = 0 } = place.photo ?? {};
  const successor = run.photos[Math.min(position, run.photos.length - 1)];
  place.photo = run.byName.get(strip.wanted) ?? run.byName.get(name) ?? successor;
  strip.wanted = null;
  if (place.view === 'photos') go('photos');
}

// By position, as the search may have dropped the open photo from the list.
export function neighbour(step) {
  const beyond = ({ position }) => (position - place.photo.position) * step > 0;
  return step > 0 ? strip.photos.find(beyond) : strip.photos.findLast(beyond);
}

export const positionText = ({ position }) =>
  `${counted(position + 1)} of ${counted(run.photos.length)}`;
const firstInSight = () => Math.floor($('strip').scrollTop / CARD_HEIGHT);

export function stripInSight() {
  const count = Math.ceil($('strip').clientHeight / CARD_HEIGHT) + 1;
  return strip.photos.slice(firstInSight(), firstInSight() + count);
}

function followOpenPhoto() {
  const top = strip.photos.indexOf(place.photo) * CARD_HEIGHT;
  const { scrollTop, clientHeight } = $('strip');
  if (strip.followed === place.photo || top < 0) return;
  strip.followed = place.photo;
  $('strip').scrollTop = clamp(scrollTop, Math.min(top + 2 * CARD_HEIGHT - clientHeight, top), top);
}

function showCard(photo, i) {
  if (!strip.cards.has(photo)) {
    const card = $('cards').appendChild(makeCard(photo));
    card.append(element('span', { className: 'present' }));
    card.style.top = `${(firstInSight() + i) * CARD_HEIGHT}px`;
    strip.cards.set(photo, card);
  }
  const card = strip.cards.get(photo);
  const present = run.status?.others.filter((other) => other.photo === photo.name) ?? [];
  card.lastChild.textContent = present.map(({ name }) => nameOfPerson(name)).join(', ');
  card.ariaCurrent = photo === place.photo;
  drawCard(card);
}

onChange(() => {
  if (place.view && strip.of !== run.photos) followListing();
  if (!$('strip').checkVisibility()) return;
  followOpenPhoto();
  const inSight = stripInSight();
  for (const [photo, card] of strip.cards) {
    if (!inSight.includes(photo) && strip.cards.delete(photo)) card.remove();
  }
  inSight.forEach(showCard);
});

$('strip').onscroll = changed;
$('strip').onscrollend = refresh;
$('search').oninput = () => {
  filterStrip();
  refresh();
  changed();
};
$('search').onkeydown = ({ key }) => {
  if (key === 'Enter' && strip.photos.length) go('photos', strip.photos[0]);
};
$('remove-photo').onclick = () => {
  const { photo } = place;
  say([event('remove_photo', onPhoto(photo))], (undone) => (strip.wanted = undone && photo.name));
  toast(`${photo.name} has left the run, and its file stays. Undo brings it back.`);
};

// People add photos in another window, and then come back.
addEventListener('focus', () => run.listing && listPhotos(true).catch(() => {}));
$('rescan').onclick = async () => {
  const { listing } = run;
  try {
    await link.saving;
    await listPhotos(true);
  } catch (error) {
    return toast(error.message);
  }
  if (listing === run.listing)
    toast(`All ${counted(run.photos.length, 'photo')} of the folder are in the list.`);
};
