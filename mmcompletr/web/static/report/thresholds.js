// The thresholds that the slider tries out, and how many boxes they keep.

import { boxesOf, isOpen, restate } from '../shared/boxes.js';
import { classes } from '../shared/classes.js';
import { clamp, data, sum } from '../shared/dom.js';
import { event } from '../shared/events.js';
import { say } from '../shared/steps.js';
import { memory } from './memory.js';
import { photosByName } from './run.js';

export const STEPS = data.steps;
// A box that is left out is a near miss from this share of its threshold.
const NEAR_MISS = 0.5;
const ofTheRun = new Map(data.classes.map((each) => [each.id, each]));
// By class, while the slider is being dragged.
let dragged = new Map();
let said = { of: null, scores: null };

// The slider's threshold for a class, or null while the run's own choice stands.
export function triedFor(id) {
  if (said.of !== memory.changes) {
    const events = memory.changes.filter(({ type }) => type === 'threshold');
    said = { of: memory.changes, scores: new Map(events.map((each) => [each.class, each.score])) };
  }
  return dragged.get(id) ?? said.scores.get(id) ?? null;
}

// Fusion keeps boxes by rules of its own, which a threshold only comes near to.
export const thresholdOf = (id) => triedFor(id) ?? ofTheRun.get(id)?.threshold ?? 0.5;
export const classesInFocus = () =>
  data.classes.filter(({ id }) => [null, id].includes(classes.alone));

export function stateAtThreshold(box) {
  if (!isOpen(box)) return box.state;
  const tried = triedFor(box.class);
  if (tried === null ? box.state === 'added' : box.score >= tried) return 'added';
  return !data.foundAreLabels && box.score < NEAR_MISS * thresholdOf(box.class)
    ? 'far'
    : 'candidate';
}

// The histogram tells this of the run. Only the photos that were changed since are counted anew.
export function addedCount({ id, added, histogram }) {
  const tried = triedFor(id);
  const count = (boxes, stateOf) =>
    boxes.filter((box) => box.class === id && stateOf(box) === 'added').length;
  const edited = [...new Set(memory.changes.map(({ photo }) => photosByName.get(photo)))];
  const differences = edited
    .filter((photo) => photo?.rows)
    .map(
      (photo) => count(boxesOf(photo), (box) => box.state) - count(photo.rows, stateAtThreshold),
    );
  return sum([
    tried === null ? added : sum(histogram.slice(Math.round(tried * STEPS))),
    ...differences,
  ]);
}

// The mean over the boxes in focus, so that a class without candidates has no say.
export function sliderValue() {
  const weights = classesInFocus().map(({ id, histogram }) => [id, sum(histogram) + 1e-9]);
  const total = sum(weights.map(([, weight]) => weight));
  return sum(weights.map(([id, weight]) => thresholdOf(id) * weight)) / total || 0;
}

// Each class goes the same share of its way to 0 or to 1, and so keeps its place among the others.
function movedTo(value) {
  dragged = new Map();
  const [from, to] = [sliderValue(), clamp(value, 0, 1)];
  const end = to < from ? 0 : 1;
  const moved = (threshold) => end + (threshold - end) * ((to - end) / (from - end) || 0);
  const onStep = (threshold) => Math.round(threshold * STEPS) / STEPS;
  return new Map(classesInFocus().map(({ id }) => [id, onStep(moved(thresholdOf(id)))]));
}

export function tryThreshold(value) {
  dragged = movedTo(value);
  restate();
}

// Null goes back to the run's own. A threshold that an earlier review set is the run's own by now.
export function keepThreshold(value) {
  if (value !== null)
    return say([...movedTo(value)].map(([id, score]) => event('threshold', { class: id, score })));
  const inFocus = new Set(classesInFocus().map(({ id }) => id));
  const set = memory.changes.filter((each) => each.type === 'threshold' && inFocus.has(each.class));
  say(set.map(({ id }) => event('undo', { target: id })));
}
