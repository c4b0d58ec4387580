// The pages of boxes that the server deals to this person: questions, and the owner's disputes.

import { boxWith } from '../shared/boxes.js';
import { onChange } from '../shared/dom.js';
import { GRID_PAGE, grid, showGrid } from '../shared/grid.js';
import { link } from './link.js';
import { fetchSheets, onStatus, refresh, run } from './store.js';
import { VIEWS, ifStillWanted, place } from './views.js';

const ANSWERS = { questions: { asked: true }, disputes: { asked: true, overrule: true } };
// The boxes that this person could not judge, of which the server has not heard yet.
let skipped = [];

function whyNone(view) {
  const { trained, activity, classes } = run.status;
  if (view === 'disputes') return 'No box is in dispute.';
  if (!classes.some(({ people }) => people) && !trained)
    return 'Questions come once you have drawn a box.';
  if (activity) return 'There is no question yet, but the models are still looking.';
  return trained
    ? 'No box is in doubt. An audit tells what is still missing.'
    : 'There is no question now. Draw more boxes, or train a model to search every photo.';
}

async function fetchPage(view) {
  await link.saving;
  const reply = await fetchSheets(view, { count: GRID_PAGE, skipped });
  skipped = [];
  return reply;
}

async function deal(quietly) {
  const { view } = place;
  place.grid = view;
  if (!quietly) showGrid([], { empty: 'Loading…' });
  const { items = [], error } = await ifStillWanted(fetchPage(view));
  const next = (page) => {
    skipped.push(...page.filter((item) => item.skipped).map(({ photo, id }) => [photo.name, id]));
    deal();
  };
  const back = () => {
    Object.assign(place, { grid: view, visit: place.visit + 1 });
    refresh();
  };
  const listed = items.map((item) => ({ ...item, photo: run.byName.get(item.name) }));
  showGrid(
    listed.filter(({ photo }) => photo?.rows),
    { next, back, empty: error ?? whyNone(view), fields: ANSWERS[view] },
  );
}

// A page stays for as long as it is not confirmed, whatever one looks at meanwhile.
const enter = () => (place.grid === place.view && grid.items.length) || deal();
VIEWS.questions = { part: 'grids', enter };
VIEWS.disputes = { part: 'grids', enter, tab: 'team' };

onStatus((status, before) => {
  const isEmpty = place.view in ANSWERS && grid.page?.fields && !grid.page.items.length;
  const isNews = status.version !== before.version || status.activity !== before.activity;
  if (isEmpty && isNews) deal(true);
});

// A new model replaces the boxes that were dealt while it trained.
onChange(() => {
  const isShown = place.view in ANSWERS && place.grid === place.view && grid.items.length;
  if (isShown && !grid.items.some(({ photo, id }) => boxWith(photo, id))) deal();
});
