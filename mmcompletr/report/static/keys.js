// The keyboard, and the first drawing of the page.

const PAGE_KEYS = {
  s: saveReview,
  '[': () => tryThreshold(sliderValue() - 1 / STEPS),
  ']': () => tryThreshold(sliderValue() + 1 / STEPS),
};
const OVERVIEW_KEYS = {
  ...PAGE_KEYS,
  '/': () => $('search').focus(),
  arrowright: () => listed.length && openViewer(listed[0]),
};
const VIEWER_KEYS = {
  ...PAGE_KEYS,
  ...Object.fromEntries([...'123456789'].map((key, label) => [key, () => chooseClass(label)])),
  arrowleft: () => stepImage(-1),
  arrowright: () => stepImage(1),
  arrowup: () => stepBox(-1),
  arrowdown: () => stepBox(1),
  a: () => judge('accepted'),
  r: () => judge('rejected'),
  delete: () => judge('rejected'),
  u: () => judge('undecided'),
  c: (event) => $(event.shiftKey ? 'class-complete' : 'complete').click(),
  n: () => $('show-left').click(),
  v: () => $('show-votes').click(),
  f: () => setView(wholeImage()),
  '+': () => zoomBy(1.5),
  '=': () => zoomBy(1.5),
  '-': () => zoomBy(1 / 1.5),
  h: () => {
    scene.hidden = !scene.hidden;
    drawStage();
  },
  z: () => {
    const image = undo();
    if (image && image !== scene.image) openViewer(image);
  },
};

addEventListener('keydown', (event) => {
  const key = event.key.toLowerCase();
  const typing = event.target.matches('select, [type=search]');
  const sliding = event.target === $('threshold') && key.startsWith('arrow');
  const forBrowser = (event.ctrlKey || event.metaKey || event.altKey) && !'sz[]'.includes(key);
  const action = ($('viewer').open ? VIEWER_KEYS : OVERVIEW_KEYS)[key];
  if (!action || typing || sliding || forBrowser) return;
  event.preventDefault();
  action(event);
});

filterGallery();
