// What an image shows: the run's boxes, as the thresholds and the decisions leave them.

// A box that is left out is a near miss from this share of its threshold.
const NEAR_MISS = 0.5;
const SCORED = ['kept', 'left'];

// Each box gets a `key` and a `state`, which is its verdict or else follows from its kind.
function boxesOf(image) {
  const byKey = (entry) => new Map(entry?.boxes.map((box) => [keyOf(box), box]));
  const [before, verdicts] = [earlier.get(image.name), entryOf(image)].map(byKey);
  const closed = allLabels.map((label) => isClassComplete(image, label));
  const unmatched = new Map(verdicts);
  const boxes = [];
  for (const row of image.rows ?? []) {
    row.key ??= keyOf(row);
    let state = row.kind;
    if (state !== 'vote') {
      // The run took this one for drawn only because of the verdict, which stands in for it.
      if (before.get(row.key)?.verdict === 'accepted') continue;
      if (SCORED.includes(state)) {
        state = isKept(row) && !closed[row.label] ? 'kept' : 'left';
      }
      state = standing(verdicts.get(row.key)) ?? state;
      unmatched.delete(row.key);
    }
    boxes.push({ ...row, state });
  }
  for (const [key, box] of unmatched) {
    const [state, label] = [standing(box), data.classes.indexOf(box.class)];
    if (label < 0 || !(state || before.has(key))) continue;
    const kind = before.has(key) ? 'earlier' : 'new';
    boxes.push({ ...box, key, label, kind, state: state ?? 'left' });
  }
  return boxes;
}

const standing = (box) => (box?.verdict === 'undecided' ? undefined : box?.verdict);
const isScored = (box) => SCORED.includes(box.kind);

function shownBoxes(image, { nearMisses = false, votes = false } = {}) {
  return boxesOf(image).filter((box) => {
    if (focusedLabel !== null && box.label !== focusedLabel) return false;
    if (box.state === 'vote') return votes;
    if (box.state !== 'left') return true;
    const far = data.thresholds && box.score < NEAR_MISS * thresholdOf(box.label);
    return nearMisses && !far;
  });
}

// The scored boxes, from the one nearest to its threshold.
function byDoubt(boxes) {
  const logit = (p) => Math.log((p + 1e-6) / (1 - p + 1e-6));
  const margin = (box) => Math.abs(logit(box.score) - logit(thresholdOf(box.label)));
  return boxes.filter(isScored).sort((a, b) => margin(a) - margin(b));
}

// Declares an image, or one class of it, complete as it is shown, or takes that back.
function markComplete(image, label, complete) {
  const shown = boxesOf(image).filter(
    (box) => ['kept', 'given'].includes(box.state) && (label === null || box.label === label),
  );
  const classes = { ...entryOf(image).complete_classes, [data.classes[label]]: complete };
  decide(
    image,
    complete ? shown.map((box) => [box, 'accepted']) : [],
    label === null ? { complete } : { complete_classes: classes },
  );
}
