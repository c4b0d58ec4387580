// The offline report: a run's boxes from the folder beside it, and edits that the browser keeps.

import { CARD_PIXELS } from '../shared/cards.js';
import { setClasses } from '../shared/classes.js';
import { $, counted, data } from '../shared/dom.js';
import { connect } from '../shared/host.js';
import './annotators.js';
import { paging } from './crops.js';
import { filterGallery, gallery } from './gallery.js';
import { recall, remember } from './memory.js';
import { fileUrl, loadBoxes, photos } from './run.js';
import './saving.js';
import { stateAtThreshold, thresholdOf } from './thresholds.js';
import './toolbar.js';
import { closeViewer, followAddress, neighbour, openViewer } from './viewer.js';

function positionText(photo) {
  const rank = gallery.listed.indexOf(photo);
  return rank < 0 ? '' : `${counted(rank + 1)} of ${counted(gallery.listed.length)}`;
}

connect({
  // This page cannot tell that a vote was outvoted, so what it shows has to hold.
  send: (events) => remember(events.map((each) => (each.box ? { ...each, overrule: true } : each))),
  open: openViewer,
  pictureUrl: ({ pictures }, pixels) =>
    pictures && fileUrl(pictures.at(pixels <= CARD_PIXELS && !$('viewer').open ? -1 : 0)),
  load: loadBoxes,
  leave: closeViewer,
  neighbour,
  positionText,
  place: () => ($('viewer').open ? 'editor' : paging.view),
  stateOf: stateAtThreshold,
});
setClasses(
  data.classes.map(({ id, name }) => ({
    id,
    name,
    get threshold() {
      return thresholdOf(id);
    },
  })),
);
recall();
filterGallery();
followAddress();
// At once, so that a missing folder is noticed before any work is done.
if (photos.length) loadBoxes(photos[0]);
