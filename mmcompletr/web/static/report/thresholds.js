// The thresholds that the slider tries out.

const STEPS = data.steps;
// A box that is left out is a near miss from this share of its threshold.
const NEAR_MISS = 0.5;
const labelOf = new Map(data.classes.map((name, label) => [name, label]));
// For each class the slider's threshold, or null while the run's own choice stands.
const tried = new Map(data.classes.map((name) => [name, null]));

const classesInFocus = () => data.classes.filter((name) => [null, name].includes(classes.alone));
const histogramOf = (name) => data.histograms[labelOf.get(name)];

// Fusion keeps boxes by rules of its own, which a threshold only comes near to.
function thresholdOf(name) {
  return tried.get(name) ?? data.thresholds?.[labelOf.get(name)] ?? 0.5;
}

function stateAtThreshold({ kind, class: name, score }) {
  if (!FOUND.includes(kind)) return kind === 'earlier' ? 'left' : kind;
  if (tried.get(name) === null ? kind === 'kept' : score >= tried.get(name)) return 'kept';
  return data.thresholds && score < NEAR_MISS * thresholdOf(name) ? 'far' : 'left';
}

function keptCount(name) {
  if (tried.get(name) === null) return data.kept[labelOf.get(name)];
  return sum(histogramOf(name).slice(Math.round(tried.get(name) * STEPS)));
}

// The mean over the boxes in focus, so that a class without candidates has no say.
function sliderValue() {
  const weights = classesInFocus().map((name) => [name, sum(histogramOf(name)) + 1e-9]);
  const total = sum(weights.map(([, weight]) => weight));
  return sum(weights.map(([name, weight]) => thresholdOf(name) * weight)) / total || 0;
}

function tryThreshold(value) {
  const step = value === null ? null : Math.round(clamp(value, 0, 1) * STEPS) / STEPS;
  for (const name of classesInFocus()) tried.set(name, step);
  for (const image of images) image.boxes = null;
  changed();
}

function keepThreshold(value) {
  tryThreshold(value);
  const thresholds = classesInFocus().map((name) => [name, tried.get(name)]);
  remember({ thresholds, insteadOf: String(data.thresholds) });
}
