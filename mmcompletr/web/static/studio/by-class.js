// All boxes of one class, page by page, and renaming, merging and removing classes.

import { askName, classes, colourOf, nameOf, swatch } from '../shared/classes.js';
import { $, counted, element, fill, onChange, toast } from '../shared/dom.js';
import { event } from '../shared/events.js';
import { GRID_PAGE, grid, showGrid } from '../shared/grid.js';
import { say } from '../shared/steps.js';
import { call, link } from './link.js';
import { fetchSheets, onStatus, refresh, run } from './store.js';
import { VIEWS, go, ifStillWanted, place } from './views.js';

// The `boxes` of the class `id` keep the order that they had when it was opened, so that each comes
// once however the answers rescore them. Each is a photo's name and an id.
const tour = { id: null, boxes: [], start: 0 };

async function openClass(id) {
  Object.assign(tour, { id: classes.byId.has(id) ? id : classes.pen, boxes: [], start: 0 });
  place.grid = 'classes';
  if (tour.id === null) return showGrid([], { empty: 'Classes appear here as you name them.' });
  showGrid([], { empty: 'Loading…' });
  const listing = Promise.resolve(link.saving).then(() => call('class', { id: tour.id }));
  const { boxes, error } = await ifStillWanted(listing);
  if (error) return showGrid([], { empty: error });
  tour.boxes = boxes;
  turnTo(0);
}

function theEnd() {
  const name = nameOf(tour.id);
  if (!tour.boxes.length) return `There is no box of ${name} yet.`;
  return `That was the last page of ${name}. Choose another class above, or the next step below.`;
}

async function turnTo(start) {
  tour.start = start;
  const [now, page] = [{ ...tour }, tour.boxes.slice(start, start + GRID_PAGE)];
  showGrid([], { empty: page.length ? 'Loading…' : theEnd() });
  const [photos, boxes] = [page.map(([name]) => name), page.map(([, id]) => id)];
  const { error } = await ifStillWanted(fetchSheets('view', { view: 'classes', photos, boxes }));
  if (!page.length) return;
  const items = page.map(([name, id]) => ({ photo: run.byName.get(name), id }));
  const back = () => {
    Object.assign(tour, now);
    Object.assign(place, { grid: 'classes', visit: place.visit + 1 });
    refresh();
  };
  showGrid(
    items.filter(({ photo }) => photo?.rows),
    {
      next: () => turnTo(start + GRID_PAGE),
      back,
      empty: error ?? 'The boxes of this page have left the labels meanwhile.',
    },
  );
}

VIEWS.classes = {
  part: 'grids',
  enter: () => (place.grid === 'classes' && grid.items.length) || openClass(tour.id),
};

function classTab({ id, name, people, added }) {
  const title = `${name}: ${counted(people)} by people, ${counted(added)} added`;
  return element(
    'button',
    { ariaPressed: id === tour.id, title, onclick: () => openClass(id) },
    swatch(colourOf(id)),
    element('span', {}, name),
    element('small', {}, counted(people + added)),
  );
}

onChange(() => {
  if (place.view !== 'classes') return;
  const [{ start, id }, total] = [tour, tour.boxes.length];
  const end = Math.min(start + GRID_PAGE, total);
  fill($('class-tabs'), [run.status.classes, id], () => run.status.classes.map(classTab));
  $('page-range').textContent =
    start < total ? `${counted(start + 1)} to ${counted(end)} of ${counted(total)}` : '';
  $('page-back').disabled = !start;
  $('page-on').disabled = end >= total;
  $('rename-class').disabled = $('remove-class').disabled = id === null;
  $('merge-class').disabled = classes.all.length < 2;
});

// Whoever changed the classes, and whether by an undo, the pages are then made anew.
let wanted = null;
onStatus((status, before) => {
  const [now, then] = [status, before].map((each) => String(each.classes.map(({ id }) => id)));
  if (now === then) return;
  const onlyAdded = now.startsWith(then) && wanted === null && tour.id !== null;
  if (onlyAdded) return;
  if (place.view === 'classes') openClass(wanted ?? tour.id);
  else place.grid = null;
  wanted = null;
});

// `successor` is the class to show afterwards.
function changeClass(type, fields, told, successor = null) {
  const { id } = tour;
  wanted = successor;
  say([event(type, { class: id, ...fields })], (undone) => (wanted = undone ? id : successor));
  toast(`${told} Undo takes that back.`);
}

function merge(into) {
  const told = `The boxes of ${nameOf(tour.id)} are ${nameOf(into)} now.`;
  changeClass('merge_class', { into }, told, into);
}

$('rename-class').onclick = async () => {
  const old = nameOf(tour.id);
  const name = await askName(`Rename ${old}`, old);
  const namesake = classes.all.find((each) => each.name === name);
  if (name === null || name === old) return;
  if (namesake) merge(namesake.id);
  else changeClass('rename_class', { name }, `${old} is called ${name} now.`);
};
$('merge-class').onclick = () => {
  const others = classes.all.filter(({ id }) => id !== tour.id);
  $('merger-title').textContent = `Merge ${nameOf(tour.id)} into`;
  $('merger-into').replaceChildren(...others.map(({ id, name }) => new Option(name, id)));
  $('merger').showModal();
};
$('merger').onsubmit = () => merge($('merger-into').value);
$('merger-cancel').onclick = () => $('merger').close();
$('remove-class').onclick = () => {
  const { name, people, added } = classes.byId.get(tour.id);
  changeClass('remove_class', {}, `Removed ${name}, with ${counted(people + added, 'box')}.`);
};
$('edit-classes').onclick = () => {
  Object.assign(tour, { id: classes.pen });
  place.grid = null;
  go('classes');
};
$('page-back').onclick = () => turnTo(tour.start - GRID_PAGE);
$('page-on').onclick = () => turnTo(tour.start + GRID_PAGE);
