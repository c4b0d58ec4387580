// The class in focus, and the thresholds that the slider tries out. They change no file.

const STEPS = data.steps;
const allLabels = data.classes.map((_, label) => label);
// For each class the slider's threshold, or null while the run's own choice stands.
const tried = allLabels.map(() => null);
let focusedLabel = null;

const labelsInFocus = () => (focusedLabel === null ? allLabels : [focusedLabel]);
// Fusion keeps boxes by rules of its own, which a threshold only comes near to.
const thresholdOf = (label) => tried[label] ?? data.thresholds?.[label] ?? 0.5;

function isKept(box) {
  return tried[box.label] === null ? box.kind === 'kept' : box.score >= tried[box.label];
}

function keptCount(label) {
  if (tried[label] === null) return data.kept[label];
  return sum(data.histograms[label].slice(Math.round(tried[label] * STEPS)));
}

// The mean over the boxes in focus, so that a class without candidates has no say.
function sliderValue() {
  const weights = labelsInFocus().map((label) => [label, sum(data.histograms[label]) + 1e-9]);
  const total = sum(weights.map(([, weight]) => weight));
  return sum(weights.map(([label, weight]) => thresholdOf(label) * weight)) / total;
}

function tryThreshold(value) {
  const step = value === null ? null : Math.round(clamp(value, 0, 1) * STEPS) / STEPS;
  for (const label of labelsInFocus()) tried[label] = step;
  changed();
}
