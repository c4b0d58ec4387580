// A page of crops, which is settled by marking the few that are wrong.

const GRID_PAGE = 24;
const CROP_PIXELS = 200;
const MARKS = ['', 'wrong', 'unsure'];
const MARK_TEXTS = { '': '', wrong: '✕ Wrong', unsure: '? Skip' };
// An item has an `image`, a `box`, perhaps a `reason`, and here gets a `mark` and a `name`.
const grid = { items: [], whenSettled: null };

function tileOf(item) {
  const canvas = element('canvas');
  const cycle = () => mark(item, MARKS[(MARKS.indexOf(item.mark) + 1) % MARKS.length]);
  const reason = item.reason && item.reason !== 'found' ? `${item.reason}?` : '';
  const crop = element(
    'button',
    { className: 'crop', onclick: cycle, ariaLabel: `${item.box.class} in ${item.image.name}` },
    canvas,
    element('b'),
    element('span', {}, reason || (isOpen(item.box) ? item.box.score.toFixed(2) : '✓')),
  );
  const select = element('select', {
    ariaLabel: 'Class',
    onchange: async () => rename(item, await classChosenIn(select)),
  });
  const open = {
    className: 'open',
    title: `Open ${item.image.name}`,
    onclick: () => openItem(item),
  };
  const row = element('div', {}, swatch(''), select, element('button', open, '↗'));
  item.tile = element('div', { className: 'tile' }, crop, row);

  const [side, boxSide] = [item.image.size, item.box.bbox.slice(2)].map((sides) =>
    Math.max(...sides),
  );
  const src = store.pictureUrl(item.image, (side * CROP_PIXELS) / boxSide);
  item.picture = src && element('img', { src, onload: () => showTile(item) });
  return item.tile;
}

function showTile({ tile, image, picture, box, name, mark }) {
  tile.dataset.mark = mark;
  tile.classList.toggle('renamed', name !== box.class);
  tile.querySelector('b').textContent = MARK_TEXTS[mark];
  tile.querySelector('.swatch').style.setProperty('--colour', colourOf(name));
  drawCrop(tile.querySelector('canvas'), image, picture, { ...box, class: name });
}

function mark(item, value) {
  item.mark = value;
  showTile(item);
  changed();
}

function rename(item, name) {
  item.name = name ?? item.name;
  mark(item, '');
  item.tile.firstChild.focus();
}

function openItem({ image, box }) {
  store.open(image);
  if (classes.alone !== box.class) showAlone(null);
  scene.selected = box.key;
  scene.home = [box.bbox, 0.25];
  setView(null);
}

// Classes come together, as a wrong box stands out among its like. `empty` says why there is none.
function showGrid(items, whenSettled, empty) {
  const position = (item) => classes.names.indexOf(item.box.class);
  grid.items = items.map((item) => ({ ...item, mark: '', name: item.box.class }));
  grid.items.sort((a, b) => position(a) - position(b));
  grid.whenSettled = whenSettled;
  $('tiles').replaceChildren(...grid.items.map(tileOf));
  grid.items.forEach(showTile);
  $('grid-empty').textContent = items.length ? '' : empty;
  changed();
}

// The box may have been edited in its photo since the page was made.
function changeFor({ image, box: shown, mark, name }) {
  const box = boxesOf(image).find(({ key }) => key === shown.key) ?? shown;
  const isStale =
    box === shown
      ? image.verdicts.has(box.key) || repeatsPeople(image, box)
      : box.state === 'rejected';
  if (mark === 'unsure' || isStale) return null;
  if (mark === 'wrong') return deleting(image, box);
  return box.state === 'accepted' && name === box.class
    ? null
    : replacing(image, box, { class: name });
}

function repeatsPeople(image, box) {
  return repeats(
    box,
    boxesOf(image).filter(({ state }) => [...BY_PEOPLE, 'rejected'].includes(state)),
  );
}

function settleGrid() {
  if (!grid.items.length) return;
  const changes = grid.items.map(changeFor).filter(Boolean);
  const skipped = grid.items.filter((item) => item.mark === 'unsure');
  const { whenSettled } = grid;
  if (changes.length) edit(changes);
  showGrid([], null, '');
  whenSettled(skipped);
}

const focusedItem = () => grid.items.find(({ tile }) => tile.contains(document.activeElement));

function stepTile(columns, rows) {
  const { items } = grid;
  const across = getComputedStyle($('tiles')).gridTemplateColumns.split(' ').length;
  const at = items.indexOf(focusedItem());
  items[at < 0 ? 0 : at + columns + rows * across]?.tile.firstChild.focus();
}

function toggleMark(value) {
  const item = focusedItem();
  if (item) mark(item, item.mark === value ? '' : value);
}

onChange(() => {
  if (!$('grid').checkVisibility()) return;
  for (const { tile, name } of grid.items) fillWithClasses(tile.querySelector('select'), name);
  const count = (mark) => grid.items.filter((item) => item.mark === mark).length;
  const parts = [
    ['', 'right'],
    ['wrong', 'wrong'],
    ['unsure', 'skipped'],
  ];
  const told = parts
    .filter(([mark]) => count(mark))
    .map(([mark, word]) => `${count(mark)} ${word}`);
  $('grid-counts').textContent = told.join(' · ');
  $('grid-bar').hidden = !grid.items.length && !undoable.past.length;
  $('settle').disabled = !grid.items.length;
  $('grid-undo').disabled = !undoable.past.length;
});

new ResizeObserver(() => $('grid').checkVisibility() && grid.items.forEach(showTile)).observe(
  $('tiles'),
);
$('settle').onclick = settleGrid;
$('grid-undo').onclick = undo;
