// What the editor and the grid need of the page that they are on. They show boxes and send events,
// and the page knows where the boxes come from and the events go.

import { $ } from './dom.js';

export const host = {
  // Keeps the events of one step, and passes all that are pending to `setPending`.
  send: null,
  // Shows a photo in the editor.
  open: null,
  // Of a photo and the pixels that are wanted along its longer side.
  pictureUrl: null,
  // Fetches a photo's rows.
  load: () => {},
  leave: () => {},
  neighbour: () => undefined,
  positionText: () => '',
  // Undo reaches only the steps that were made in the place that is open.
  place: () => ($('stage').checkVisibility() ? 'editor' : 'grid'),
  // Each of a box and its photo.
  stateOf: (box) => box.state,
  shows: () => true,
  // Of a point on the photo, the pointer's event and the box there. True if it used the click.
  clicked: () => false,
};

export const connect = (parts) => Object.assign(host, parts);
