// What the grid shows: questions, or the boxes of one class.

// `skipped` are the questions that this person could not answer, which come no more.
const paging = { name: null, start: 0, total: 0, skipped: new Set(), request: 0 };
const MOST_QUESTIONS = 200;

const itemKey = (name, box) => JSON.stringify([name, keyOf(box)]);

function itemOf({ name, reason, ...shown }) {
  const [image, key] = [run.byName.get(name), keyOf(shown)];
  const box = boxesOf(image).find((each) => each.key === key && each.state !== 'vote');
  return { image, reason, box: box ?? { ...shown, key, kind: 'left', state: 'left' } };
}

function whyNoQuestion() {
  if (run.status?.trained) return 'No box is in doubt. An audit tells what is still missing.';
  if (!run.status?.classes.some(({ people }) => people))
    return 'Questions come once you have drawn a box.';
  return run.status.activity
    ? 'There is no question yet, but the models are still looking. This page follows.'
    : 'There is no question now. Draw more boxes, or train a model to search every photo.';
}

async function loadGrid() {
  const request = (paging.request += 1);
  const asks = place.view === 'questions';
  if (!classes.names.includes(paging.name)) Object.assign(paging, { name: classes.pen, start: 0 });
  showGrid([], null, 'Loading…');
  if (!asks && paging.name === null)
    return showGrid([], null, 'Classes appear here as you name them.');
  await link.saving;
  const count = Math.min(GRID_PAGE + (asks ? paging.skipped.size : 0), MOST_QUESTIONS);
  const body = { name: paging.name, start: paging.start, count };
  const reply = await fetchSheets(asks ? 'questions' : 'class', body).catch((error) => ({ error }));
  if (request !== paging.request) return;
  if (reply.error) return showGrid([], null, reply.error.message);
  const isWanted = (item) =>
    run.byName.get(item.name)?.rows && !(asks && paging.skipped.has(itemKey(item.name, item)));
  const items = reply.items.filter(isWanted).slice(0, GRID_PAGE).map(itemOf);
  if (asks) {
    showGrid(items, nextQuestions, whyNoQuestion());
    const isWaiting = () => request === paging.request && place.view === 'questions';
    if (!items.length && run.status?.activity) setTimeout(() => isWaiting() && loadGrid(), 3000);
    return;
  }
  paging.total = reply.total;
  if (!items.length && paging.start) return turnTo(0);
  showGrid(items, () => nextOfClass(items), `There is no box of ${paging.name} yet.`);
}

function nextQuestions(skipped) {
  for (const { image, box } of skipped) paging.skipped.add(itemKey(image.name, box));
  loadGrid();
}

// Accepted boxes go to the end, so other ones move up to this page by themselves.
function nextOfClass(items) {
  const stay = items.filter(({ image, box }) =>
    boxesOf(image).some((b) => b.key === box.key && b.state === box.state),
  );
  turnTo(paging.start + stay.length);
}

function turnTo(start, name = paging.name) {
  Object.assign(paging, { start: Math.max(start, 0), name });
  loadGrid();
}

function classTab({ name, people, added }) {
  return element(
    'button',
    {
      ariaPressed: name === paging.name,
      title: `${counted(people)} by people, ${counted(added)} added`,
      onclick: () => turnTo(0, name),
    },
    swatch(colourOf(name)),
    element('span', {}, name),
    element('small', {}, counted(people + added)),
  );
}

onChange(() => {
  if (place.view !== 'classes' || !run.status) return;
  const { start, total, name } = paging;
  const current = run.status.classes.find((each) => each.name === name);
  fill($('class-tabs'), [run.status.classes, name], () => run.status.classes.map(classTab));
  const range = `${counted(start + 1)} to ${counted(Math.min(start + GRID_PAGE, total))} of ${counted(total)}`;
  $('page-range').textContent = total ? range : '';
  $('page-back').disabled = !start;
  $('page-on').disabled = start + GRID_PAGE >= total;
  $('rename-class').hidden = !current || current.fixed;
  $('remove-class').hidden = !current || current.fixed || current.people + current.added > 0;
});

async function renameClass(to) {
  if ((await attempt('rename-class', { old: paging.name, to })) === undefined) return;
  Object.assign(undoable, { past: [], future: [] });
  adoptClasses(
    [...new Set(classes.names.map((name) => (name === paging.name ? to : name)))].filter(Boolean),
  );
  turnTo(0, to);
}

$('page-back').onclick = () => turnTo(paging.start - GRID_PAGE);
$('page-on').onclick = () => turnTo(paging.start + GRID_PAGE);
$('remove-class').onclick = () => renameClass(null);
$('rename-class').onclick = async () => {
  const name = await askName(`Rename ${paging.name}`, paging.name);
  if (name !== null) renameClass(name);
};
