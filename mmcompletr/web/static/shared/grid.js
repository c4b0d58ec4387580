// A page of crops. A mark on a wrong one is said at once, and Confirm accepts the others.

import { boxWith, isOpen } from './boxes.js';
import {
  classChosenIn,
  classes,
  colourOf,
  fillWithClasses,
  nameOf,
  showAlone,
  swatch,
} from './classes.js';
import { $, changed, counted, element, onChange } from './dom.js';
import { drawCrop } from './drawing.js';
import { accepting, rejecting, relabelling, withdrawing } from './events.js';
import { host } from './host.js';
import { scene, setView } from './stage.js';
import { canUndo, say, takingBack, undo } from './steps.js';

export const GRID_PAGE = 24;
const CROP_PIXELS = 200;
// A crop counts as seen once it was in sight at this many looks in a row. Until then Confirm leaves
// it alone, so that neither a second click nor a small screen accepts what nobody saw.
const [LOOKS, LOOK_MILLISECONDS] = [3, 250];
const MARK_TEXTS = { wrong: '✕ Wrong', skipped: '? Skip', gone: 'No longer open' };
const STANDINGS = { accepted: '✓', drawn: 'drawn', given: 'given' };
// An item has a `photo`, the `id` of a box among its rows and perhaps a `reason`. The `page` has all
// of its items, and `items` are those that are not confirmed yet.
export const grid = { items: [], page: null };

// Each mark rescores the other boxes, but a crop keeps the class in which it was looked at.
function boxOf({ photo, id, first }) {
  const box = boxWith(photo, id);
  const isHeld = box && first && isOpen(box) && isOpen(first) && classes.byId.has(first.class);
  return isHeld ? { ...box, class: first.class } : box;
}

function markOf(item) {
  if (!boxOf(item)) return 'gone';
  if (item.skipped) return 'skipped';
  return boxOf(item).state === 'rejected' ? 'wrong' : '';
}

// Classes come together, as a wrong box stands out among its like. Once all are confirmed, `next`
// gets the items. `empty` says why there is none, `back` is called when an undo brings the page
// back, and `fields` go into each answer.
export function showGrid(items, { next = () => {}, empty = '', back = () => {}, fields } = {}) {
  const position = (item) => classes.all.findIndex(({ id }) => id === item.first.class);
  const own = items.filter(boxOf).map((item) => ({ ...item, first: boxOf(item), looks: 0 }));
  own.sort((a, b) => position(a) - position(b)).forEach(makeTile);
  show({ items: own, next, back, fields }, own);
  $('grid-empty').textContent = own.length ? '' : empty;
}

function show(page, items) {
  if (page === grid.page && items === grid.items) return changed();
  Object.assign(grid, { page, items });
  $('tiles').replaceChildren(...items.map(({ tile }) => tile));
  $('grid-empty').textContent = '';
  if (
    $('tiles').getBoundingClientRect().top <
    parseFloat(getComputedStyle($('tiles')).scrollMarginTop)
  )
    $('tiles').scrollIntoView();
  changed();
}

function makeTile(item) {
  const { photo, first } = item;
  const crop = element(
    'button',
    { className: 'crop', onclick: () => cycle(item) },
    ...['canvas', 'b', 'span'].map((tag) => element(tag)),
  );
  const onchange = async ({ target }) => reclassify(item, await classChosenIn(target));
  const open = { className: 'open', title: `Open ${photo.name}`, onclick: () => openItem(item) };
  const select = element('select', { ariaLabel: 'Class', onchange });
  const row = element('div', {}, swatch(''), select, element('button', open, '↗'));
  item.tile = element('div', { className: 'tile' }, crop, row);

  const zoom = CROP_PIXELS / Math.max(...first.bbox.slice(2), 1);
  const src = host.pictureUrl(photo, Math.max(...photo.size) * zoom);
  item.picture = src && element('img', { src, onload: changed });
}

function showTile(item) {
  const { tile, photo, picture, reason, first } = item;
  const [box, mark, canvas] = [boxOf(item) ?? first, markOf(item), tile.querySelector('canvas')];
  const doubt = reason && reason !== 'found' ? `${reason}?` : '';
  const standing = isOpen(box) ? box.score.toFixed(2) : STANDINGS[box.state];
  tile.dataset.mark = mark;
  tile.classList.toggle('renamed', box.class !== first.class);
  tile.firstChild.ariaLabel = `${nameOf(box.class)} in ${photo.name}`;
  tile.querySelector('b').textContent = MARK_TEXTS[mark] ?? '';
  tile.querySelector('.crop span').textContent = doubt || (standing ?? '');
  tile.querySelector('.swatch').style.setProperty('--colour', colourOf(box.class));
  fillWithClasses(tile.querySelector('select'), box.class);
  const content = String([box.bbox, colourOf(box.class), picture?.complete, canvas.clientWidth]);
  if (item.drawn !== content) drawCrop(canvas, photo, picture, box);
  item.drawn = content;
}

// What brings back the page as it is now, for an undo after it has been turned.
function wayBack() {
  const { page, items } = grid;
  return () => {
    if (page !== grid.page) page.back();
    show(page, items);
  };
}

// One step. `rejection` is the step that marked the item as wrong, for as long as that holds.
function setMark(item, mark) {
  const [box, before, back] = [boxOf(item), { ...item }, wayBack()];
  if (!box) return;
  const restore = (undone) => {
    const { skipped, rejection } = undone ? before : after;
    Object.assign(item, { skipped, rejection });
    back();
  };
  // A withdrawal would also forget the edges that someone has corrected.
  const restoring = String(box.before?.bbox) === String(box.bbox) ? withdrawing : accepting;
  const unmarking = item.rejection ? takingBack(item.rejection) : [restoring(item.photo, box)];
  const after = { skipped: mark === 'skipped', rejection: null };
  if (mark === 'wrong')
    after.rejection = say([rejecting(item.photo, box, grid.page.fields)], restore);
  else say(item.rejection || box.state === 'rejected' ? unmarking : [], restore);
  Object.assign(item, after);
}

const cycle = (item) => setMark(item, { '': 'wrong', wrong: 'skipped' }[markOf(item)] ?? '');
export const toggleWrong = (item) => setMark(item, markOf(item) === 'wrong' ? '' : 'wrong');
export const toggleSkipped = (item) => setMark(item, item.skipped ? '' : 'skipped');

export function reclassify(item, id) {
  const box = boxOf(item);
  if (box && id !== null && id !== box.class) {
    say([relabelling(item.photo, box, id, grid.page.fields)], wayBack());
    Object.assign(item, { skipped: false, rejection: null });
  }
  item.tile.firstChild.focus();
  changed();
}

export function openItem(item) {
  const box = boxOf(item) ?? item.first;
  host.open(item.photo);
  if (classes.alone !== box.class) showAlone(null);
  scene.selected = box.id;
  setView(null, [box.bbox, 0.25]);
}

const isSeen = (item) => item.looks >= LOOKS;

function isInSight({ tile, picture }) {
  const { x, y, width, height } = tile.firstChild.getBoundingClientRect();
  const shows = (share) =>
    tile.contains(document.elementFromPoint(x + width / 2, y + share * height));
  return (!picture || picture.complete) && shows(0.3) && shows(0.7);
}

setInterval(() => {
  if (document.hidden || !$('grid').checkVisibility()) return;
  for (const item of grid.items.filter((item) => !isSeen(item))) {
    item.looks = isInSight(item) ? item.looks + 1 : 0;
    if (isSeen(item)) changed();
  }
}, LOOK_MILLISECONDS);

export function confirm() {
  const [{ page }, back, seen] = [grid, wayBack(), grid.items.filter(isSeen)];
  if (!seen.length) return;
  const unseen = grid.items.filter((item) => !isSeen(item));
  const right = seen.filter((item) => !markOf(item) && boxOf(item).state !== 'accepted');
  const goOn = () => {
    show(page, unseen);
    if (!unseen.length) page.next(page.items);
  };
  const events = right.map((item) => accepting(item.photo, boxOf(item), grid.page.fields));
  say(events, (undone) => (undone ? back() : goOn()));
  goOn();
}

const focusedItem = () => grid.items.find(({ tile }) => tile.contains(document.activeElement));
export const onFocused = (action) => focusedItem() && action(focusedItem());

export function stepTile(columns, rows) {
  const { items } = grid;
  const across = getComputedStyle($('tiles')).gridTemplateColumns.split(' ').length;
  const at = items.indexOf(focusedItem());
  items[at < 0 ? 0 : at + columns + rows * across]?.tile.firstChild.focus();
}

onChange(() => {
  if (!$('grid').checkVisibility()) return;
  const { items } = grid;
  items.forEach(showTile);
  const marks = Map.groupBy(items, (item) => markOf(item) || 'right');
  const told = ['right', 'wrong', 'skipped'].filter((mark) => marks.has(mark));
  $('grid-counts').textContent = told
    .map((mark) => `${marks.get(mark).length} ${mark}`)
    .join(' · ');
  const seen = items.filter(isSeen).length;
  const isPart = seen && seen < items.length;
  $('settle-text').textContent = isPart ? `Confirm the ${counted(seen)} seen` : 'Confirm page';
  $('settle').disabled = !seen;
  $('grid-bar').hidden = !items.length && !canUndo();
  $('grid-undo').disabled = !canUndo();
});

new ResizeObserver(changed).observe($('tiles'));
$('settle').onclick = confirm;
$('grid-undo').onclick = undo;
