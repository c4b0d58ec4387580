// The studio's page: it gives the editor and the grid a server, and starts the views.

import '../shared/keys.js';
import { $, changed } from '../shared/dom.js';
import { grid } from '../shared/grid.js';
import { connect } from '../shared/host.js';
import { scene } from '../shared/stage.js';
import { drafts, restoreDraft } from './audit.js';
import './by-class.js';
import './history.js';
import { RETRY_MILLISECONDS, link, pause, saveLeftovers } from './link.js';
import { clicked } from './outlines.js';
import './questions.js';
import './status.js';
import { keepInSync, listPhotos, pictureUrl, refresh, run, send, sync } from './store.js';
import { neighbour, positionText, stripInSight } from './strip.js';
import { VIEWS, followAddress, go, goBack, place } from './views.js';

connect({
  send: (events) => drafts(events) || send(events),
  open: (photo) => (photo.of ? go('audit') : go('photos', photo)),
  pictureUrl,
  load: refresh,
  leave: goBack,
  neighbour: (step) => (place.view === 'photos' ? neighbour(step) : undefined),
  positionText: (photo) => (photo.of ? '' : positionText(photo)),
  place: () => place.view,
  clicked,
});

function inSight() {
  const { view, photo } = place;
  const open = view === 'photos' && photo;
  const inGrid = VIEWS[view]?.part === 'grids' ? grid.items.map((item) => item.photo) : [];
  const photos = open ? [neighbour(1), ...stripInSight()] : [scene.photo?.of, ...inGrid];
  return {
    view: view ?? 'photos',
    photo: open ? photo.name : null,
    photos: photos.filter(Boolean).map(({ name }) => name),
    // These stay among the rows, however low the model scores them by now.
    boxes: [...grid.items.map(({ id }) => id), ...(scene.selected ? [scene.selected] : [])],
  };
}

// The token is in a cookie by now, and should not end up in a bookmark or a screenshot.
history.replaceState(null, '', location.pathname + location.hash);
saveLeftovers();
while (!run.status) {
  try {
    await listPhotos(false);
    await sync(inSight());
  } catch (error) {
    link.trouble = error.message;
    changed();
    await pause(RETRY_MILLISECONDS);
  }
}
restoreDraft();
followAddress();
addEventListener('popstate', followAddress);
for (const tab of $('tabs').children)
  Object.assign(tab, { disabled: false, onclick: () => go(tab.dataset.view) });
$('search').disabled = false;
keepInSync(inSight);
