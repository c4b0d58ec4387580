// The grid of images. Cards are made as the page scrolls, and only those on screen hold pixels.

const CARDS_AT_ONCE = 24;
const onScreen = new Set();
let listed = images;
let listedFor = null;

const cardWatcher = new IntersectionObserver(
  (sightings) => {
    for (const { target: card, isIntersecting } of sightings) {
      onScreen[isIntersecting ? 'add' : 'delete'](card);
      if (isIntersecting) loadBoxes(imageOfCard.get(card));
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
  for (const card of listed.slice(shown, shown + count).map(makeCard)) {
    cardWatcher.observe($('gallery').appendChild(card));
  }
  // Watching anew reports at once if the end is still in sight.
  endWatcher.disconnect();
  if (shown + count < listed.length) endWatcher.observe($('more'));
}

function hasClass(image, name) {
  const isAccepted = (box) => box.class === name && box.verdict === 'accepted';
  return image.labels.includes(labelOf.get(name)) || [...image.verdicts.values()].some(isAccepted);
}

function filterGallery() {
  const wanted = $('search').value.trim().toLowerCase();
  listed = images.filter(
    (image) =>
      image.name.toLowerCase().includes(wanted) &&
      (classes.alone === null || hasClass(image, classes.alone)),
  );
  listedFor = classes.alone;
  cardWatcher.disconnect();
  onScreen.clear();
  $('gallery').replaceChildren();
  $('more').textContent = listed.length ? '' : 'No image matches.';
  addCards(CARDS_AT_ONCE);
  if ($('grid').checkVisibility()) loadGrid(0);
  changed();
}

function returnToCard(image) {
  const rank = listed.indexOf(image);
  if (rank < 0 || !$('gallery').checkVisibility()) return;
  addCards(Math.max(rank + CARDS_AT_ONCE - $('gallery').childElementCount, 0));
  $('gallery').children[rank].scrollIntoView({ block: 'nearest' });
  $('gallery').children[rank].focus({ preventScroll: true });
}

onChange(() => {
  if (listedFor !== classes.alone) filterGallery();
  const key = (name) => element('li', {}, swatch(colourOf(name)), name);
  fill($('class-key'), classes.names, () => classes.names.map(key));
  if (!$('viewer').open) onScreen.forEach(drawCard);
});
$('search').oninput = filterGallery;
PAGE_KEYS['/'] = () => $('search').focus();
