// The editor, over the overview. It has an address of its own, so that Back closes it.

import { $, changed, element } from '../shared/dom.js';
import { PAGE_KEYS } from '../shared/keys.js';
import { scene, showPhoto, stage } from '../shared/stage.js';
import { gallery, returnToCard } from './gallery.js';
import { fileUrl, photos } from './run.js';

const addressOf = (photo) => `#image/${photo.position + 1}`;

export function openViewer(photo) {
  if ($('viewer').open) history.replaceState(history.state, '', addressOf(photo));
  else history.pushState({ overOverview: true }, '', addressOf(photo));
  followAddress();
}

// Going back takes a while, and doing so again meanwhile would leave the page.
export function closeViewer() {
  const overOverview = history.state?.overOverview;
  history.replaceState(null, '', overOverview ? location.hash : '#');
  if (overOverview) history.back();
  else followAddress();
}

export function followAddress() {
  const photo = photos[location.hash.match(/^#image\/(\d+)$/)?.[1] - 1];
  if (photo) {
    $('viewer').append($('toolbar'));
    if (!$('viewer').open) $('viewer').showModal();
    showPhoto(photo);
    stage.focus();
    const next = neighbour(1);
    if (next?.pictures) element('img', { src: fileUrl(next.pictures[0]) });
  } else if ($('viewer').open) {
    $('viewer').close();
    $('toolbar-home').append($('toolbar'));
    returnToCard(scene.photo);
    changed();
  }
}

// By rank, as a filter may have dropped the open photo from the list.
export function neighbour(step) {
  const beyond = (photo) => (photo.position - scene.photo.position) * step > 0;
  return step > 0 ? gallery.listed.find(beyond) : gallery.listed.findLast(beyond);
}

$('close').onclick = closeViewer;
$('viewer').oncancel = (event) => {
  event.preventDefault();
  closeViewer();
};
PAGE_KEYS.arrowright = () => gallery.listed.length && openViewer(gallery.listed[0]);
addEventListener('popstate', followAddress);
// The browser would scroll back to where the viewer was opened, and not to the last photo seen.
history.scrollRestoration = 'manual';
