// What was done on this page. Each step has a key of its own in the browser's storage, so that two
// tabs add to one log instead of overwriting each other.

const STORED = `mmcompletr:${data.storageKey}:`;
const TAB = Math.random().toString(36).slice(2, 8);
// `said` holds each image's entry of the review file, with its withdrawals.
const memory = { steps: new Map(), said: new Map(), unsaved: false, works: true, clock: 0 };

// A browser may forbid storage, or run out of it. Then the page warns before it is closed.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    memory.works = false;
  }
}

// A step has `entries`, a `class`, `thresholds`, or says that all before it were `saved`.
function remember(step) {
  memory.clock = Math.max(memory.clock + 1, Date.now());
  const key = `${STORED}${memory.clock}:${TAB}`;
  memory.steps.set(key, step);
  withStorage((storage) => storage.setItem(key, JSON.stringify(step)));
  note(step);
  changed();
}

function note({ entries = [], saved = false }) {
  for (const { file_name, boxes, complete, complete_classes } of entries) {
    const said = memory.said.get(file_name) ?? {
      boxes: new Map(),
      complete: null,
      complete_classes: {},
    };
    for (const box of boxes) said.boxes.set(keyOf(box), box);
    memory.said.set(file_name, {
      boxes: said.boxes,
      complete: complete ?? said.complete,
      complete_classes: { ...said.complete_classes, ...complete_classes },
    });
  }
  memory.unsaved = !saved;
}

function replay() {
  withStorage((storage) => {
    const keys = Object.keys(storage).filter(
      (key) => key.startsWith(STORED) && !memory.steps.has(key),
    );
    for (const key of keys) memory.steps.set(key, JSON.parse(storage.getItem(key)));
  });
  images.forEach(forgetEntries);
  memory.said.clear();
  const first = { entries: data.review.images, saved: true };
  const keys = [...memory.steps.keys()].sort();
  for (const step of [first, ...keys.map((key) => memory.steps.get(key))]) {
    note(step);
    for (const entry of step.entries ?? []) {
      const told =
        step === first
          ? { ...entry, boxes: entry.boxes.map((box) => ({ ...box, vouched: false })) }
          : entry;
      if (imagesByName.has(entry.file_name)) applyEntry(imagesByName.get(entry.file_name), told);
    }
    if (step.class) learnClass(step.class);
    // Decisions outlive a run with other thresholds, but the slider's values do not.
    if (step.insteadOf !== String(data.thresholds)) continue;
    for (const [name, value] of step.thresholds) tried.set(name, value);
  }
  memory.clock = Math.max(memory.clock, parseInt(keys.at(-1)?.slice(STORED.length)) || 0);
  changed();
}

addEventListener('storage', ({ key }) => key?.startsWith(STORED) && replay());
addEventListener(
  'beforeunload',
  (event) => memory.unsaved && !memory.works && event.preventDefault(),
);
