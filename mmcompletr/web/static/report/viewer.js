// The editor, over the overview. It has an address of its own, so that Back closes it.

const addressOf = (image) => `#image/${image.position + 1}`;

function openViewer(image) {
  if ($('viewer').open) history.replaceState(history.state, '', addressOf(image));
  else history.pushState({ overOverview: true }, '', addressOf(image));
  followAddress();
}

// Going back takes a while, and doing so again meanwhile would leave the page.
function closeViewer() {
  const overOverview = history.state?.overOverview;
  history.replaceState(null, '', overOverview ? location.hash : '#');
  if (overOverview) history.back();
  else followAddress();
}

function followAddress() {
  const image = images[location.hash.match(/^#image\/(\d+)$/)?.[1] - 1];
  if (image) {
    $('viewer').append($('toolbar'));
    if (!$('viewer').open) $('viewer').showModal();
    showImage(image);
    stage.focus();
    const next = neighbour(1);
    if (next?.pictures) element('img', { src: fileUrl(next.pictures[0]) });
  } else if ($('viewer').open) {
    $('viewer').close();
    $('toolbar-home').append($('toolbar'));
    returnToCard(scene.image);
    changed();
  }
}

// By rank, as a filter may have dropped the open image from the list.
function neighbour(step) {
  const beyond = (image) => (image.position - scene.image.position) * step > 0;
  return step > 0 ? listed.find(beyond) : listed.findLast(beyond);
}

$('close').onclick = closeViewer;
$('viewer').oncancel = (event) => {
  event.preventDefault();
  closeViewer();
};
PAGE_KEYS.arrowright = () => listed.length && openViewer(listed[0]);
addEventListener('popstate', followAddress);
// The browser would scroll back to where the viewer was opened, and not to the last image seen.
history.scrollRestoration = 'manual';

replay();
filterGallery();
followAddress();
