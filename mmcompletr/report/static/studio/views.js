// Which view is open. The address says so, for Back and for a reload.

const VIEWS = ['photos', 'questions', 'classes', 'audit'];
// `photo` is the one that the view of photos shows, and `grid` the view whose page the grid holds.
const place = { view: null, photo: null, grid: null, cameFromGrid: false };

function go(view, photo = place.photo) {
  const address = view === 'photos' ? `#photos/${photo.position + 1}` : `#${view}`;
  history[view === place.view ? 'replaceState' : 'pushState'](null, '', address);
  enter(view, photo, false);
}

// A grid's marks outlive a look at a photo, from which one `returns`.
function enter(view, photo, returns) {
  const isGrid = (name) => ['questions', 'classes'].includes(name);
  if (view !== place.view) place.cameFromGrid = view === 'photos' && isGrid(place.view);
  Object.assign(place, { view, photo });
  document.body.dataset.view = view;
  for (const tab of $('tabs').children) tab.ariaCurrent = tab.dataset.view === view;
  $('editor').hidden = isGrid(view);
  $('grids').hidden = !isGrid(view);
  $('blank').hidden = true;
  if (view === 'photos') {
    showImage(photo);
    stage.focus();
  } else if (view === 'audit') {
    if (audit.image?.verdicts.size) showRegion();
    else if (run.status?.trained) loadRegion();
  } else if (!(returns && place.grid === view)) {
    place.grid = view;
    document.activeElement.blur();
    loadGrid();
  }
  refresh();
  changed();
}

function followAddress() {
  const [view, number] = location.hash.slice(1).split('/');
  const photo = run.images[number - 1] ?? place.photo ?? run.images[0];
  enter(VIEWS.includes(view) ? view : 'photos', photo, true);
}

function whenTrained() {
  toast('The model is trained, and has searched every photo.');
  if (place.view === 'audit') loadRegion();
}

async function start() {
  // The token is in a cookie by now, and should not end up in a bookmark or a screenshot.
  history.replaceState(null, '', location.pathname + location.hash);
  while (!run.listing) {
    try {
      await listPhotos(false);
    } catch (error) {
      link.trouble = error.message;
      changed();
      await pause(RETRY_MILLISECONDS);
    }
  }
  // The other views depend on the status.
  if (!/^(#photos.*)?$/.test(location.hash)) await sync().catch(() => {});
  followAddress();
  addEventListener('popstate', followAddress);
  for (const tab of $('tabs').children) tab.onclick = () => go(tab.dataset.view);
  keepInSync();
}

start();
