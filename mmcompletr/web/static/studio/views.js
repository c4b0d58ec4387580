// Which view is open. The address says so, for Back and for a reload.

import { $, changed } from '../shared/dom.js';
import { showPhoto, stage } from '../shared/stage.js';
import { refresh, run } from './store.js';

// Each view's module adds it here: the id of the `part` of the page that it fills, and what to do
// on `enter`. A view without a tab of its own names another's `tab`.
export const VIEWS = { photos: { part: 'editor', enter: openPhoto } };
// `photo` is the one that the view of photos shows, and `grid` the view whose page the grid holds.
export const place = { view: null, photo: null, grid: null, cameFrom: null, visit: 0 };

export function showPart(id) {
  for (const part of document.querySelectorAll('main > :not(#photos)'))
    part.hidden = part.id !== id;
  changed();
}

export function showBlank(text) {
  $('blank-text').textContent = text;
  showPart('blank');
}

function openPhoto() {
  if (!place.photo) return showBlank('No photo is left. History brings a removed one back.');
  showPhoto(place.photo);
  stage.focus();
}

// Resolves to the reply of `request`, or never if another view or page was asked for meanwhile.
export function ifStillWanted(request) {
  const visit = (place.visit += 1);
  const settled = request.catch((error) => ({ error: error.message }));
  return new Promise((resolve) => settled.then((reply) => visit === place.visit && resolve(reply)));
}

export function go(view, photo = place.photo) {
  const address = view === 'photos' && photo ? `#photos/${photo.position + 1}` : `#${view}`;
  history[view === place.view ? 'replaceState' : 'pushState'](null, '', address);
  enter(view, photo);
}

function enter(view, photo) {
  if (view !== place.view) place.cameFrom = view === 'photos' ? place.view : null;
  Object.assign(place, { view, photo, visit: place.visit + 1 });
  document.body.dataset.view = view;
  for (const tab of $('tabs').children)
    tab.ariaCurrent = tab.dataset.view === (VIEWS[view].tab ?? view);
  document.activeElement.blur();
  showPart(VIEWS[view].part);
  VIEWS[view].enter();
  refresh();
}

// Only once, as going back takes a while, and doing so again meanwhile could leave the page.
export function goBack() {
  if (place.cameFrom && VIEWS[place.cameFrom].part !== 'editor') history.back();
  place.cameFrom = null;
}

export function followAddress() {
  const [view, number] = location.hash.slice(1).split('/');
  enter(
    Object.hasOwn(VIEWS, view) ? view : 'photos',
    run.photos[number - 1] ?? place.photo ?? run.photos[0],
  );
}
