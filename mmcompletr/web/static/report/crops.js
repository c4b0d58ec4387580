// What the grid shows: the boxes nearest to their thresholds, or all that are in the labels.

// Questions are chosen among the open boxes of so many images, the most doubtful ones.
const QUESTIONED_IMAGES = 96;
const paging = { view: 'images', start: 0, skipped: new Set(), request: 0 };

const itemKey = ({ image, box }) => `${image.position} ${box.key}`;

// Image by image, until `isEnough` says so of the items and the number of images that gave any.
async function gather(pick, isEnough) {
  const items = [];
  let givers = 0;
  for (const image of listed.filter(({ pictures }) => pictures)) {
    if (isEnough(items, givers)) break;
    if (!image.rows) await loadBoxes(image);
    const found = pick(image)
      .map((box) => ({ image, box }))
      .filter((item) => !paging.skipped.has(itemKey(item)));
    items.push(...found);
    givers += Math.sign(found.length);
  }
  return items;
}

async function questions() {
  const items = await gather(
    (image) => shownBoxes(image, 'left').filter(isOpen),
    (_, givers) => givers >= QUESTIONED_IMAGES,
  );
  return items.sort((a, b) => marginOf(a.box) - marginOf(b.box));
}

async function labelled() {
  const items = await gather(
    (image) => shownBoxes(image),
    ({ length }) => length > paging.start + GRID_PAGE,
  );
  return items.slice(paging.start);
}

async function loadGrid(start = paging.start) {
  const [request, asks] = [(paging.request += 1), paging.view === 'questions'];
  paging.start = Math.max(start, 0);
  showGrid([], null, 'Loading…');
  const items = await (asks ? questions() : labelled());
  if (request !== paging.request) return;
  const page = items.slice(0, GRID_PAGE);
  const next = (skipped) => {
    if (asks) skipped.forEach((item) => paging.skipped.add(itemKey(item)));
    const remain = page.filter(({ image, box }) => repeats(box, shownBoxes(image)));
    loadGrid(asks ? 0 : paging.start + remain.length);
  };
  showGrid(page, next, asks ? 'No box is in doubt.' : 'There are no more boxes.');
  $('page-back').hidden = $('page-on').hidden = $('page-range').hidden = asks;
  $('page-range').textContent = page.length
    ? `${counted(paging.start + 1)} to ${counted(paging.start + page.length)}`
    : '';
  $('page-back').disabled = !paging.start;
  $('page-on').disabled = items.length <= GRID_PAGE;
}

for (const tab of $('tabs').children) {
  tab.onclick = () => {
    paging.view = tab.dataset.view;
    paging.skipped.clear();
    for (const each of $('tabs').children) each.ariaCurrent = each === tab;
    $('images').hidden = paging.view !== 'images';
    $('grid').hidden = paging.view === 'images';
    tab.blur();
    if (!$('grid').hidden) loadGrid(0);
    changed();
  };
}
$('page-back').onclick = () => loadGrid(paging.start - GRID_PAGE);
$('page-on').onclick = () => loadGrid(paging.start + GRID_PAGE);
