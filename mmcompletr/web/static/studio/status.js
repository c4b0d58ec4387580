// What the page always says: whether all is saved, how good the labels are, and what to do next.

import { boxesOf } from '../shared/boxes.js';
import {
  $,
  changed,
  counted,
  data,
  element,
  fill,
  onChange,
  percent,
  toast,
} from '../shared/dom.js';
import { isDragging } from '../shared/gestures.js';
import { scene } from '../shared/stage.js';
import { hasDraft } from './audit.js';
import { boxesBy, openExport } from './exporting.js';
import { attempt, link } from './link.js';
import { outliningHint } from './outlines.js';
import { onStatus, refresh, run } from './store.js';
import { nameOfPerson } from './team.js';
import { go, place } from './views.js';

const start = (job) => attempt(job).then(refresh);
const ACTIONS = {
  photos: ['Go to the photos', () => go('photos')],
  questions: ['Answer questions', () => go('questions')],
  classes: ['Check the classes', () => go('classes')],
  audit: ['Audit', () => go('audit')],
  ...(data.isOwner && {
    export: ['Export', openExport],
    train: ['Train', () => start('train')],
    search: ['Search', () => start('search')],
  }),
};
const dismissed = new Set();

function showSaving() {
  const waiting = link.unsaved.length;
  let [state, text] = ['saved', 'Saved'];
  if (hasDraft()) [state, text] = ['waiting', 'Region not reported'];
  if (waiting) [state, text] = ['waiting', 'Saving…'];
  if (link.trouble)
    [state, text] = ['lost', waiting ? `${counted(waiting, 'edit')} not saved` : 'No server'];
  $('saved').dataset.state = state;
  $('saved').textContent = text;
}

function showBanner() {
  let work = 'All your work is saved.';
  if (hasDraft()) work = 'This browser keeps the region that you have not reported.';
  if (link.unsaved.length) work = 'This browser keeps your last edits, and will then save them.';
  const notes = (run.status?.notes ?? []).filter((note) => !dismissed.has(note));
  const text = link.trouble ? `${link.trouble} ${work}` : notes.join(' ');
  $('banner').hidden = !text;
  $('banner').classList.toggle('lost', Boolean(link.trouble));
  $('banner-text').textContent = text;
  $('dismiss').hidden = Boolean(link.trouble);
}

function showQuality({ quality }) {
  const figure = (name) => {
    const [low, value, high] = quality[name].map(percent);
    const range = element('small', {}, ` ${low} to ${high}`);
    return element('span', {}, `${name} `, element('b', {}, value), range);
  };
  fill($('quality'), quality, () =>
    quality ? [figure('precision'), figure('recall')] : ['Quality not measured yet'],
  );
  $('quality').title = quality?.words ?? 'An audit measures precision and recall';
}

function showStep({ step, unsearched, trained, trains, training, activity }) {
  const [label, action] = ACTIONS[step.action] ?? [];
  const photos = step.photos.map((name) => run.byName.get(name)).filter(Boolean);
  const opener = (photo) => element('button', { onclick: () => go('photos', photo) }, photo.name);
  $('step-text').textContent = step.text;
  $('step').hidden = !action || step.action === place.view;
  Object.assign($('step'), { textContent: label, onclick: action });
  fill($('step-photos'), [step.photos, run.listing], () => photos.map(opener));
  $('step-progress').hidden = !step.progress;
  if (step.progress)
    [$('step-progress').max, $('step-progress').value] = step.progress.toReversed();
  $('activity').hidden = !activity;
  $('activity').textContent = $('activity').title = activity;
  const [people, added] = ['people', 'added'].map(boxesBy);
  $('totals').textContent =
    counted(people, 'box') + (trained ? ` by people · ${counted(added)} added` : '');
  $('train').hidden = !trains;
  $('train').textContent = trained ? 'Train again' : 'Train now';
  $('train').disabled = training || !people;
  $('admit').hidden = !unsearched || training || !trains;
  $('admit').textContent = `Search ${counted(unsearched, 'new photo')}`;
}

function hintFor(photo) {
  if (!photo || !run.status) return '';
  const { trained, training, scouting, others } = run.status;
  if (photo.error) return photo.error;
  if (!photo.rows) return link.trouble ? '' : 'Opening…';
  if (outliningHint() || photo.of) return outliningHint();
  const present = others.filter((other) => other.photo === photo.name);
  if (present.length)
    return `Also here: ${present.map(({ name }) => nameOfPerson(name)).join(', ')}`;
  if (!trained && !boxesBy('people'))
    return boxesOf(photo).length ? '' : 'Drag a box around an object';
  if (photo.searched || link.trouble) return '';
  if (trained) return `The model has not searched this photo${training ? ' yet' : ''}`;
  return scouting ? 'Suggestions for this photo are on their way…' : '';
}

onChange(() => {
  showSaving();
  // A bar that appears or grows would move the photo under the pointer.
  if (isDragging()) return;
  showBanner();
  $('hint').textContent = hintFor(scene.photo);
  if (!run.status) return;
  $('export').disabled = false;
  showQuality(run.status);
  showStep(run.status);
});

onStatus(({ training, trained, unsearched, failed, shift }, before) => {
  if (shift && shift.events !== before.shift?.events) toast(shift.text);
  if (training || !before.training || !trained || failed) return;
  const searched = unsearched ? `all but ${counted(unsearched, 'photo')}` : 'every photo';
  toast(`The model is done, and has searched ${searched}.`);
});

$('dismiss').onclick = () => {
  run.status.notes.forEach((note) => dismissed.add(note));
  changed();
};
$('train').onclick = () => start('train');
$('admit').onclick = () => start('search');
