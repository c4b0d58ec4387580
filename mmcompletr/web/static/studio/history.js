// What has been said, from the latest step back. Any step, and any answer in it, can be undone.

import { nameOf } from '../shared/classes.js';
import { $, counted, data, element, toast } from '../shared/dom.js';
import { undoing } from '../shared/events.js';
import { scene, setView } from '../shared/stage.js';
import { say } from '../shared/steps.js';
import { call, link } from './link.js';
import { onStatus, run } from './store.js';
import { nameOfPerson } from './team.js';
import { VIEWS, go, ifStillWanted, place } from './views.js';

const PAGE = 50;
// A class that is gone has only its id, which begins with its first name.
const called = (id) => nameOf(id).replace(/~[0-9a-f]+$/, '');
const TELLINGS = {
  draw: (e) => `Drew ${called(e.class)}`,
  accept: (e) => `Accepted ${called(e.class)}`,
  reject: (e) => `Deleted ${called(e.class)}`,
  move: (e) => `Corrected the edges of ${called(e.class)}`,
  relabel: (e) => `Changed ${called(e.class)} to ${called(e.to)}`,
  withdraw: (e) => `Restored ${called(e.class)}`,
  complete: (e) => (e.value === false ? 'Said that something is missing' : 'Marked as complete'),
  report: (e) => `Reported ${counted(e.objects.length, 'object')} in a region`,
  remove_photo: () => 'Removed the photo',
  add_class: (e) => `Added the class ${e.name}`,
  rename_class: (e) => `Renamed a class to ${e.name}`,
  merge_class: (e) => `Merged ${called(e.class)} into ${called(e.into)}`,
  remove_class: (e) => `Removed the class ${called(e.class)}`,
  threshold: (e) => `Set the threshold of ${called(e.class)}`,
};
const shown = { count: PAGE, open: new Set(), steps: [] };

function showOnPhoto({ photo, box, bbox, region }) {
  go('photos', run.byName.get(photo));
  scene.selected = box ?? null;
  setView(null, (bbox ?? region) && [bbox ?? region, 0.25]);
}

// An event repeats the box as its author saw it, and so keeps alive what earlier ones did to it.
function areOutlived(events) {
  const boxesIn = (some) => some.flatMap((each) => each.objects ?? each).map(({ box }) => box);
  const position = shown.steps.findIndex((step) => step.includes(events[0]));
  const later = shown.steps.slice(0, position).flat();
  const held = new Set(boxesIn(later.filter(({ undone }) => !undone.length)));
  return boxesIn(events).some((box) => box && held.has(box));
}

// Each event has the ids of the undos that have it `undone`.
function toggle(events) {
  const holding = events.filter(({ undone }) => !undone.length).map(({ id }) => id);
  const targets = holding.length ? holding : new Set(events.flatMap(({ undone }) => undone));
  const onclick = () => {
    say([...targets].map(undoing));
    if (areOutlived(events)) toast('A later step on the same box still holds, until it is undone.');
  };
  return element('button', { className: 'push', onclick }, holding.length ? 'Undo' : 'Redo');
}

function line(tag, events, ...parts) {
  const className = events.every(({ undone }) => undone.length) ? 'line undone' : 'line';
  return element(tag, { className }, ...parts, toggle(events));
}

function told(event) {
  const onclick = () => showOnPhoto(event);
  const disabled = !run.byName.has(event.photo);
  return [
    element('span', { className: 'told' }, TELLINGS[event.type](event)),
    event.photo ? element('button', { className: 'quiet', disabled, onclick }, event.photo) : '',
  ];
}

function stepLine(events) {
  const [{ id, by, time }] = events;
  const when = new Date(1000 * time).toLocaleString([], { dateStyle: 'short', timeStyle: 'short' });
  const who = element('small', {}, by === data.me ? when : `${when} · ${nameOfPerson(by)}`);
  if (events.length === 1) return line('div', events, who, ...told(events[0]));
  const closing = events.find(({ type }) => ['report', 'complete'].includes(type));
  const answers = element('span', { className: 'told' }, counted(events.length, 'answer'));
  const ontoggle = ({ target }) => shown.open[target.open ? 'add' : 'delete'](id);
  return element(
    'details',
    { open: shown.open.has(id), ontoggle },
    line('summary', events, who, ...(closing ? told(closing) : [answers])),
    ...events.map((event) => line('div', [event], ...told(event))),
  );
}

async function showHistory() {
  const request = Promise.resolve(link.saving).then(() => call('history', { count: shown.count }));
  const { steps = [], error } = await ifStillWanted(request);
  shown.steps = steps;
  const empty = element('p', { className: 'muted' }, error ?? 'Nothing has been said yet.');
  $('steps').replaceChildren(...(steps.length ? steps.map(stepLine) : [empty]));
  $('earlier').hidden = steps.length < shown.count;
}

VIEWS.history = { part: 'history', enter: showHistory };
onStatus(({ events }, before) => {
  if (place.view === 'history' && events !== before.events) showHistory();
});
$('earlier').onclick = () => {
  shown.count *= 2;
  showHistory();
};
