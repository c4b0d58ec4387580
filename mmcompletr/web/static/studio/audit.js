// The audit. A region is labelled on a copy of its photo, and then reported as a whole. The copy
// holds people's boxes only: whoever sees the model's tends to agree with them.

import { BY_PEOPLE, boxesOf, newPhoto, setRows } from '../shared/boxes.js';
import { colourOf, showAlone } from '../shared/classes.js';
import { $, changed, counted, onChange, themed } from '../shared/dom.js';
import { drawSpotlight } from '../shared/drawing.js';
import { event, inForce, newId, onPhoto } from '../shared/events.js';
import { placed } from '../shared/geometry.js';
import { EDITOR_KEYS } from '../shared/keys.js';
import { scene, showPhoto, stage } from '../shared/stage.js';
import { say } from '../shared/steps.js';
import { call, kept, link } from './link.js';
import { onStatus, run, showPending } from './store.js';
import { VIEWS, ifStillWanted, place, showBlank, showPart } from './views.js';

// A region can be reported once it has been in sight for this long, so a second click is harmless.
const LOOK_MILLISECONDS = 800;
// The `draft` has the `region`, the photo's `sheet`, the `events` on its `copy`, and is `seen`.
// A report deletes the boxes that it leaves out, unless they are within `margin` of the border.
let draft = null;
const draftedGestures = new Set();

export const hasDraft = () => Boolean(draft && inForce(draft.events).length);

// Whether its centre is, by a `margin` that is a share of its sides.
function liesInRegion({ bbox }, margin) {
  return [0, 1].every((axis) => {
    const centre = bbox[axis] + bbox[axis + 2] / 2 - draft.region[axis];
    const slack = margin * bbox[axis + 2];
    return centre - slack >= 0 && centre + slack < draft.region[axis + 2];
  });
}

const isInRegion = (box) => liesInRegion(box, 0);

const standingBoxes = () =>
  boxesOf(draft.copy).filter((box) => BY_PEOPLE.includes(box.state) && !box.crowd);

function keepDraft() {
  const { region, margin, sheet, events } = draft ?? {};
  kept.set('audit', hasDraft() && { region, margin, sheet, events });
  run.drafted = events ?? [];
  showPending();
}

function takeSheet(sheet) {
  const peoples = sheet.boxes.filter(({ state }) => BY_PEOPLE.includes(state));
  draft.sheet = { ...sheet, boxes: peoples.map((row) => ({ ...row, before: null })) };
  setRows(draft.copy, draft.sheet.boxes);
}

function setDraft(next) {
  const of = run.byName.get(next?.sheet.name);
  draft = of ? { events: [], ...next, seen: false } : null;
  if (of) {
    draft.copy ??= newPhoto({ name: `A region of ${of.name}`, size: draft.sheet.size, of });
    takeSheet(draft.sheet);
  }
  keepDraft();
}

// Keeps a step on this page if it was made on the copy, and says whether it was.
export function drafts(events) {
  const [{ photo, target, gesture }] = events;
  if (!draft || !(photo === draft.copy.name || draftedGestures.has(target))) return false;
  draftedGestures.add(gesture);
  draft.events.push(...events);
  keepDraft();
  return true;
}

function showRegion() {
  showPart('editor');
  showAlone(null);
  showPhoto(draft.copy, [draft.region, 0.7]);
  stage.focus();
}

async function nextRegion() {
  setDraft(null);
  showBlank('Choosing a region…');
  const request = Promise.resolve(link.saving).then(() => call('region'));
  const { region, margin, sheet, error } = await ifStillWanted(request);
  setDraft(region && { region, margin, sheet });
  if (draft) showRegion();
  else showBlank(error ?? 'No region is left to audit.');
}

VIEWS.audit = { part: 'editor', enter: () => (hasDraft() ? showRegion() : nextRegion()) };
export const restoreDraft = () => setDraft(kept.get('audit'));

function report() {
  if (place.view !== 'audit' || !draft?.seen) return;
  const [reported, photo] = [draft, onPhoto(draft.sheet)];
  const objects = standingBoxes()
    .filter(isInRegion)
    .map(({ id, class: classId, bbox }) => ({ box: id, class: classId, bbox }));
  // Whatever the report does not say is an edit like any other.
  const rows = new Map(draft.sheet.boxes.map((row) => [row.id, row]));
  const isReported = (box) =>
    box.state === 'rejected'
      ? liesInRegion(rows.get(box.id) ?? box, draft.margin)
      : isInRegion(box);
  const others = boxesOf(draft.copy).filter((box) => box.crowd || !isReported(box));
  const edits = inForce(draft.events).filter(({ box }) => others.some(({ id }) => id === box));
  const events = edits.map((edit) => ({ ...edit, ...photo, id: newId() }));
  say([...events, event('report', { ...photo, region: draft.region, objects })], (undone) => {
    if (!undone) return nextRegion();
    place.visit += 1;
    setDraft(reported);
    showRegion();
  });
  nextRegion();
}

scene.overlays.push((context, view) => {
  if (scene.photo !== draft?.copy) return;
  drawSpotlight(context, placed(draft.region, view), 0.55);
  Object.assign(context, { strokeStyle: '#fff', lineWidth: 1.5 });
  context.strokeRect(...placed(draft.region, view));
  for (const box of standingBoxes()) {
    const [x, y, width, height] = placed(box.bbox, view);
    context.fillStyle = isInRegion(box) ? colourOf(box.class) : themed('muted');
    context.fillRect(x + width / 2 - 2, y + height / 2 - 2, 4, 4);
  }
});

function awaitLook(shown) {
  shown.seen = null;
  setTimeout(() => {
    shown.seen = true;
    changed();
  }, LOOK_MILLISECONDS);
}

onChange(() => {
  if (place.view !== 'audit' || !draft) return;
  if (draft.seen === false && $('picture').naturalWidth) awaitLook(draft);
  const count = standingBoxes().filter(isInRegion).length;
  const { quality, step } = run.status;
  const [number, wanted] = [(quality?.regions ?? 0) + 1, step.progress?.[1]];
  $('report-region').disabled = !draft.seen;
  $('report-text').textContent = count ? `Report ${counted(count, 'object')}` : 'Report as empty';
  $('region-number').textContent = `Region ${number}${wanted >= number ? ` of ${wanted}` : ''}`;
});

onStatus(({ trained, sheets }, before) => {
  // The report would delete or put back whatever has been corrected elsewhere meanwhile.
  const sheet = sheets.find(({ name, boxes }) => boxes && name === draft?.sheet.name);
  if (sheet) takeSheet(sheet);
  if (trained && !before.trained && place.view === 'audit') nextRegion();
});

$('report-region').onclick = report;
EDITOR_KEYS.enter = (event) => event.repeat || report();
