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
    else loadRegion();
  } else if (!(returns && place.grid === view)) {
    place.grid = view;
    document.activeElement.blur();
    loadGrid();
  }
  refresh();
  changed();
}

// Only once, as going back takes a while, and doing so again meanwhile could leave the page.
function returnToGrid() {
  if (place.cameFromGrid) history.back();
  place.cameFromGrid = false;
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
  // Of the views, only that of the photos can do without the status.
  const needsStatus = !/^(#photos.*)?$/.test(location.hash);
  while (!run.listing || (needsStatus && !run.status)) {
    try {
      await (run.listing ? sync() : listPhotos(false));
    } catch (error) {
      link.trouble = error.message;
      changed();
      await pause(RETRY_MILLISECONDS);
    }
  }
  followAddress();
  addEventListener('popstate', followAddress);
  for (const tab of $('tabs').children)
    Object.assign(tab, { disabled: false, onclick: () => go(tab.dataset.view) });
  $('search').disabled = false;
  keepInSync();
}

start();
