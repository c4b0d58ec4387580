// The grid of images. Cards are made as the page scrolls, and only those on screen hold pixels.

const CARDS_AT_ONCE = 24;
const imageOfCard = new WeakMap();
const onScreen = new Set();
let listed = images;

const cardWatcher = new IntersectionObserver(
  (sightings) => {
    for (const { target: card, isIntersecting } of sightings) {
      if (isIntersecting) {
        onScreen.add(card);
        drawCard(card);
      } else {
        onScreen.delete(card);
        card.querySelector('canvas').width = 0;
      }
    }
  },
  { rootMargin: '300px' },
);

const endWatcher = new IntersectionObserver(
  (sightings) => sightings.at(-1).isIntersecting && addCards(),
  { rootMargin: '600px' },
);

function makeCard(image) {
  const picture = image.pictures && { src: fileUrl(image.pictures.at(-1)) };
  const card = element(
    'button',
    { className: 'card', title: image.name, onclick: () => openViewer(image) },
    element(
      'span',
      { className: 'frame' },
      picture ? element('img', { loading: 'lazy', alt: '', ...picture }) : '',
      element('canvas', { width: 0 }),
    ),
    element('span', { className: 'name' }, image.name),
    element('span', { className: 'counts' }),
  );
  imageOfCard.set(card, image);
  cardWatcher.observe(card);
  return card;
}

function drawCard(card) {
  const image = imageOfCard.get(card);
  requestBoxes(image);
  const boxes = shownBoxes(image);
  const { context, width, height } = blank(card.querySelector('canvas'));
  const view = viewOf([0, 0, ...image.size], width, height);
  if (!image.pictures) drawPicture(context, image, null, view);
  drawBoxes(context, boxes, view, 1.6);
  const counts = Object.keys(STYLES).flatMap((state) => {
    const count = boxes.filter((box) => box.state === state).length;
    return count ? element('span', { className: state }, counted(count)) : [];
  });
  const mark = isComplete(image) ? element('b', {}, '✓ complete') : '';
  card.querySelector('.counts').replaceChildren(mark, ...counts);
}

function addCards() {
  const shown = $('gallery').childElementCount;
  $('gallery').append(...listed.slice(shown, shown + CARDS_AT_ONCE).map(makeCard));
  // Watching anew reports at once if the end is still in sight.
  endWatcher.disconnect();
  if (shown + CARDS_AT_ONCE < listed.length) endWatcher.observe($('more'));
}

function filterGallery() {
  const wanted = $('search').value.trim().toLowerCase();
  listed = images.filter(
    ({ name, labels }) =>
      name.toLowerCase().includes(wanted) &&
      (focusedLabel === null || labels.includes(focusedLabel)),
  );
  cardWatcher.disconnect();
  onScreen.clear();
  $('gallery').replaceChildren();
  $('more').textContent = listed.length ? '' : 'No image matches.';
  addCards();
  changed();
}

onChange(() => $('viewer').open || onScreen.forEach(drawCard));
$('search').oninput = filterGallery;
