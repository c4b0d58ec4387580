// The photos' cards. They are made as the page scrolls, and only those on screen hold pixels.

import { shownBoxes } from '../shared/boxes.js';
import { drawCard, makeCard, photoOfCard } from '../shared/cards.js';
import { classes, colourOf, labelOf, swatch } from '../shared/classes.js';
import { $, changed, data, element, fill, onChange } from '../shared/dom.js';
import { PAGE_KEYS } from '../shared/keys.js';
import { memory } from './memory.js';
import { loadBoxes, photos } from './run.js';
import { triedFor } from './thresholds.js';

const CARDS_AT_ONCE = 24;
const onScreen = new Set();
// Those of the photos that pass the filters, one of which is the annotator who drew on them.
export const gallery = { listed: photos, voter: null };
let listedFor = null;

const cardWatcher = new IntersectionObserver(
  (sightings) => {
    for (const { target: card, isIntersecting } of sightings) {
      onScreen[isIntersecting ? 'add' : 'delete'](card);
      if (isIntersecting) loadBoxes(photoOfCard.get(card));
      else card.querySelector('canvas').width = 0;
    }
    changed();
  },
  { rootMargin: '300px' },
);

const endWatcher = new IntersectionObserver(
  (sightings) => sightings.at(-1).isIntersecting && addCards(CARDS_AT_ONCE),
  { rootMargin: '600px' },
);

function addCards(count) {
  const shown = $('gallery').childElementCount;
  for (const card of gallery.listed.slice(shown, shown + count).map(makeCard)) {
    cardWatcher.observe($('gallery').appendChild(card));
  }
  // Watching anew reports at once if the end is still in sight.
  endWatcher.disconnect();
  if (shown + count < gallery.listed.length) endWatcher.observe($('more'));
}

// Before its boxes are fetched, a photo tells by label whether it has any, and its best score.
function hasClass(photo) {
  if (classes.alone === null) return true;
  if (photo.rows) return shownBoxes(photo).length > 0;
  const [label, tried] = [labelOf(classes.alone), triedFor(classes.alone)];
  return photo.labels.includes(label) || (tried !== null && photo.best[label] >= tried);
}

export function filterGallery() {
  const wanted = $('search').value.trim().toLowerCase();
  const filters = [wanted, gallery.voter, classes.alone, triedFor(classes.alone)];
  const state = JSON.stringify([...filters, classes.alone && memory.events.length]);
  if (state === listedFor) return;
  listedFor = state;
  const isVoters = ({ voters }) => gallery.voter === null || voters.includes(gallery.voter);
  const isNamed = ({ name }) => name.toLowerCase().includes(wanted);
  const listed = photos.filter((photo) => isNamed(photo) && isVoters(photo) && hasClass(photo));
  const isSame =
    listed.length === gallery.listed.length &&
    listed.every((photo, i) => photo === gallery.listed[i]);
  if (isSame && $('gallery').childElementCount) return;
  gallery.listed = listed;
  cardWatcher.disconnect();
  onScreen.clear();
  $('gallery').replaceChildren();
  $('more').textContent = listed.length ? '' : 'No photo matches.';
  addCards(CARDS_AT_ONCE);
}

export function returnToCard(photo) {
  const rank = gallery.listed.indexOf(photo);
  if (rank < 0 || !$('gallery').checkVisibility()) return;
  addCards(Math.max(rank + CARDS_AT_ONCE - $('gallery').childElementCount, 0));
  $('gallery').children[rank].scrollIntoView({ block: 'nearest' });
  $('gallery').children[rank].focus({ preventScroll: true });
}

onChange(() => {
  filterGallery();
  const key = ({ id, name }) => element('li', {}, swatch(colourOf(id)), name);
  fill($('class-key'), classes.all, () => classes.all.map(key));
  $('voter-filter').hidden = gallery.voter === null;
  $('voter-filter').textContent = `Drawn on by ${data.voters[gallery.voter]} ✕`;
  if (!$('viewer').open) onScreen.forEach(drawCard);
});
$('search').oninput = changed;
$('voter-filter').onclick = () => {
  gallery.voter = null;
  changed();
};
PAGE_KEYS['/'] = () => $('search').focus();
