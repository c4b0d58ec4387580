// The decisions: an entry of the review file for each image. The browser keeps those made here.

const earlier = new Map(data.review.images.map((entry) => [entry.file_name, entry]));
const entries = new Map(earlier);
const undoStack = [];
const STORED = `mmcompletr:${data.storageKey}:`;
const UNSAVED = `${STORED}unsaved`;
const IMAGE = `${STORED}image:`;
let unsaved = false;
let storageWorks = true;

// A browser may forbid storage, or run out of it. Then the page warns before it is closed.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    storageWorks = false;
  }
}

withStorage((storage) => {
  unsaved = storage.getItem(UNSAVED) === 'true';
  for (const key of Object.keys(storage).filter((each) => each.startsWith(IMAGE))) {
    entries.set(key.slice(IMAGE.length), JSON.parse(storage.getItem(key)));
  }
});

addEventListener('beforeunload', (event) => {
  if (unsaved && !storageWorks) event.preventDefault();
});

const keyOf = (box) => JSON.stringify([box.class, box.bbox]);

function entryOf(image) {
  const none = { file_name: image.name, complete: null, complete_classes: {}, boxes: [] };
  return entries.get(image.name) ?? none;
}

const isComplete = (image) => entryOf(image).complete ?? image.complete;

function isClassComplete(image, label) {
  return isComplete(image) || entryOf(image).complete_classes[data.classes[label]] === true;
}

// One step that can be undone: verdicts as [box, verdict] pairs, and other fields of the entry.
function decide(image, verdicts, fields = {}) {
  const before = entryOf(image);
  const boxes = new Map(before.boxes.map((box) => [keyOf(box), box]));
  for (const [box, verdict] of verdicts) {
    const crowd = box.kind === 'crowd' || box.iscrowd ? { iscrowd: 1 } : {};
    boxes.set(keyOf(box), { class: box.class, bbox: box.bbox, ...crowd, verdict });
  }
  undoStack.push([image, before]);
  store({ ...before, ...fields, boxes: [...boxes.values()] });
}

// Returns the image that the step was on.
function undo() {
  const [image, before] = undoStack.pop() ?? [];
  if (image) store(before);
  return image;
}

function store(entry) {
  entries.set(entry.file_name, entry);
  withStorage((storage) => storage.setItem(IMAGE + entry.file_name, JSON.stringify(entry)));
  setUnsaved(true);
}

function setUnsaved(value) {
  unsaved = value;
  withStorage((storage) => storage.setItem(UNSAVED, value));
  changed();
}

function saveReview() {
  const review = { ...data.review, images: [...entries.values()] };
  const file = new Blob([JSON.stringify(review, null, 1)], { type: 'application/json' });
  element('a', { href: URL.createObjectURL(file), download: 'review.json' }).click();
  setUnsaved(false);
}
