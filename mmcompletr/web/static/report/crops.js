// What the grid shows: the boxes nearest to their thresholds, or all that are in the labels.

import { BY_PEOPLE, boxesOf, isOpen, marginOf, shownBoxes } from '../shared/boxes.js';
import { classes } from '../shared/classes.js';
import { $, changed, counted, data, onChange } from '../shared/dom.js';
import { GRID_PAGE, showGrid } from '../shared/grid.js';
import { gallery } from './gallery.js';
import { loadBoxes } from './run.js';
import { stateAtThreshold, triedFor } from './thresholds.js';

// Questions are chosen among the open boxes of so many photos, the most doubtful ones.
const QUESTIONED_PHOTOS = 96;
export const paging = { view: 'photos', start: 0, more: false, count: 0, request: 0 };
const skipped = new Set();
let loadedFor = null;

const keyOf = ({ photo, id }) => `${photo.position} ${id}`;

// Photo by photo, until `isEnough` says so of the items and the number of photos that gave any.
async function gather(pick, isEnough) {
  const items = [];
  let givers = 0;
  for (const photo of gallery.listed.filter(({ pictures }) => pictures)) {
    if (isEnough(items, givers)) break;
    if (!photo.rows) await loadBoxes(photo);
    const found = pick(photo).map((box) => ({ photo, id: box.id, box }));
    const wanted = found.filter((item) => !skipped.has(keyOf(item)));
    items.push(...wanted);
    givers += Math.sign(wanted.length);
  }
  return items;
}

async function questions() {
  const open = (photo) => shownBoxes(photo, 'candidate').filter(isOpen);
  const items = await gather(open, (_, givers) => givers >= QUESTIONED_PHOTOS);
  return items.sort((a, b) => marginOf(a.box) - marginOf(b.box));
}

// A box that was marked here keeps its place, so that no page shifts and the mark can be seen.
function listedOn(photo) {
  const rows = new Map(photo.rows.map((row) => [row.id, row]));
  const isListed = (box) =>
    box &&
    [null, box.class].includes(classes.alone) &&
    [...BY_PEOPLE, 'added'].includes(stateAtThreshold(box));
  return boxesOf(photo).filter((box) => isListed(box) || isListed(rows.get(box.id)));
}

const labelled = (start) => gather(listedOn, ({ length }) => length > start + GRID_PAGE);

async function loadGrid(start) {
  const [request, asks] = [(paging.request += 1), paging.view === 'questions'];
  showGrid([], { empty: 'Loading…' });
  const items = asks ? await questions() : (await labelled(start)).slice(start);
  if (request !== paging.request) return;
  const page = items.slice(0, GRID_PAGE);
  const enter = () => {
    paging.request += 1;
    Object.assign(paging, { start, count: page.length, more: items.length > GRID_PAGE });
  };
  const next = (settled) => {
    if (asks) settled.forEach((item) => item.skipped && skipped.add(keyOf(item)));
    const stays = ({ photo, id }) => listedOn(photo).some((box) => box.id === id);
    loadGrid(asks ? 0 : start + page.filter(stays).length);
  };
  const empty = asks
    ? 'No box is in doubt.'
    : start
      ? 'That was the last box.'
      : 'There is no box.';
  enter();
  showGrid(page, { next, empty, back: enter, fields: { asked: asks } });
}

onChange(() => {
  const { view, start, count, more } = paging;
  for (const tab of $('tabs').children) tab.ariaCurrent = tab.dataset.view === view;
  $('photos').hidden = view !== 'photos';
  $('grid').hidden = !['questions', 'boxes'].includes(view);
  if ($('sizes')) $('sizes').hidden = view !== 'sizes';
  if ($('viewer').open) return;
  const thresholds = data.classes.map(({ id }) => triedFor(id));
  const state = JSON.stringify([view, $('search').value, gallery.voter, classes.alone, thresholds]);
  if (state !== loadedFor) {
    skipped.clear();
    if (!$('grid').hidden) loadGrid(0);
  }
  loadedFor = state;
  $('page-back').hidden = $('page-on').hidden = $('page-range').hidden = view === 'questions';
  $('page-range').textContent = count ? `${counted(start + 1)} to ${counted(start + count)}` : '';
  $('page-back').disabled = !start;
  $('page-on').disabled = !more;
});

for (const tab of $('tabs').children) {
  tab.onclick = () => {
    paging.view = tab.dataset.view;
    tab.blur();
    $('tabs').scrollIntoView();
    changed();
  };
}
$('page-back').onclick = () => loadGrid(Math.max(paging.start - GRID_PAGE, 0));
$('page-on').onclick = () => loadGrid(paging.start + GRID_PAGE);
