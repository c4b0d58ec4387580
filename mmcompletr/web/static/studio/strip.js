// The list of photos beside the editor. Only the cards in sight exist, so any number is as fast.

const CARD_HEIGHT = 132;
const strip = { images: [], cards: new Map(), followed: null };

function filterStrip() {
  const wanted = $('search').value.trim().toLowerCase();
  strip.images = run.images.filter(({ name }) => name.toLowerCase().includes(wanted));
  strip.cards.clear();
  $('cards').replaceChildren();
  $('cards').style.height = `${strip.images.length * CARD_HEIGHT}px`;
  $('no-match').hidden = strip.images.length > 0;
  changed();
}

// By position, as the search may have dropped the open photo from the list.
function stripNeighbour(step) {
  const beyond = (image) => (image.position - scene.image.position) * step > 0;
  return step > 0 ? strip.images.find(beyond) : strip.images.findLast(beyond);
}

const stripPosition = (image) => `${counted(image.position + 1)} of ${counted(run.images.length)}`;
const firstInSight = () => Math.floor($('strip').scrollTop / CARD_HEIGHT);

function stripInSight() {
  const { clientHeight } = $('strip');
  return strip.images.slice(
    firstInSight(),
    firstInSight() + Math.ceil(clientHeight / CARD_HEIGHT) + 1,
  );
}

function followOpenPhoto() {
  const [top, { scrollTop, clientHeight }] = [
    strip.images.indexOf(scene.image) * CARD_HEIGHT,
    $('strip'),
  ];
  if (strip.followed === scene.image || top < 0) return;
  strip.followed = scene.image;
  $('strip').scrollTop = clamp(scrollTop, top + 2 * CARD_HEIGHT - clientHeight, top);
}

onChange(() => {
  if (!$('strip').checkVisibility()) return;
  followOpenPhoto();
  const inSight = stripInSight();
  for (const [image, card] of strip.cards) {
    if (!inSight.includes(image) && strip.cards.delete(image)) card.remove();
  }
  inSight.forEach((image, i) => {
    if (!strip.cards.has(image)) {
      strip.cards.set(image, $('cards').appendChild(makeCard(image)));
      strip.cards.get(image).style.top = `${(firstInSight() + i) * CARD_HEIGHT}px`;
    }
    strip.cards.get(image).ariaCurrent = image === scene.image;
    drawCard(strip.cards.get(image));
  });
});

$('strip').onscroll = changed;
$('strip').onscrollend = refresh;
$('search').oninput = () => {
  filterStrip();
  refresh();
};
$('search').onkeydown = ({ key }) => {
  if (key === 'Enter' && strip.images.length) store.open(strip.images[0]);
};
// People add photos in another window, and then come back.
addEventListener('focus', () => run.listing && listPhotos(true).catch(() => {}));
$('rescan').onclick = async () => {
  const { listing } = run;
  await listPhotos(true).catch((error) => toast(error.message));
  if (listing === run.listing && !link.trouble)
    toast('The folder holds no new photo. Copy some into it, and look again.');
};
