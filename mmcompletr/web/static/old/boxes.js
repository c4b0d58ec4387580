// What an image shows: its rows, which are given or found, as people's verdicts leave them.

// Two boxes that overlap by more than this are one object, here as in a run.
const SAME_OBJECT = 0.45;
const GIVEN = ['drawn', 'given', 'crowd'];
const BY_PEOPLE = [...GIVEN, 'accepted'];
const OFFERED = ['kept', 'suggested'];
const FOUND = [...OFFERED, 'left'];

const keyOf = (box) => JSON.stringify([box.class, box.bbox]);
const isScored = (box) => FOUND.includes(box.kind) && box.score !== undefined;
const areaOf = ({ bbox }) => bbox[2] * bbox[3];

// `complete` is what the labels say, and `declared` what a person has said since.
function newImage(fields) {
  const said = { verdicts: new Map(), declared: null, closed: new Set() };
  return { size: null, rows: null, complete: false, boxes: null, ...said, ...fields };
}

function setRows(image, rows) {
  for (const row of rows) row.key = keyOf(row);
  Object.assign(image, { rows, boxes: null });
}

// Takes in an entry of a review file, which may say as little as one verdict.
function applyEntry(image, { boxes = [], complete = null, complete_classes: closed = {} }) {
  const declares = complete === true || Object.values(closed).includes(true);
  for (const box of boxes) {
    if (box.verdict === 'accepted') learnClass(box.class);
    if (box.verdict === 'undecided') image.verdicts.delete(keyOf(box));
    else image.verdicts.set(keyOf(box), { vouched: declares, ...box });
  }
  for (const [name, is] of Object.entries(closed)) image.closed[is ? 'add' : 'delete'](name);
  image.declared = complete ?? image.declared;
  image.boxes = null;
}

function forgetEntries(image) {
  Object.assign(image, { verdicts: new Map(), declared: null, closed: new Set(), boxes: null });
}

// Of one class, or with null of all.
function isComplete(image, name = null) {
  return (image.declared ?? image.complete) || image.closed.has(name);
}

function overlap({ bbox: a }, { bbox: b }) {
  const width = Math.min(a[0] + a[2], b[0] + b[2]) - Math.max(a[0], b[0]);
  if (width <= 0) return 0;
  const shared = width * Math.max(Math.min(a[1] + a[3], b[1] + b[3]) - Math.max(a[1], b[1]), 0);
  return shared / (a[2] * a[3] + b[2] * b[3] - shared);
}

const repeats = (box, others) => others.some((other) => overlap(box, other) > SAME_OBJECT);

// Each box gets a `state`: its verdict, or else what its row is now.
function boxesOf(image) {
  if (image.boxes) return image.boxes;
  const unmatched = new Map(image.verdicts);
  const all = (image.rows ?? []).map((row) => {
    const said = row.kind === 'vote' ? undefined : image.verdicts.get(row.key);
    if (said) unmatched.delete(row.key);
    return { ...row, vouched: said?.vouched, state: said?.verdict ?? store.stateOf(row) };
  });
  for (const [key, box] of unmatched) all.push({ ...box, key, kind: 'new', state: box.verdict });

  const single = all.filter((box) => box.kind !== 'crowd' && !box.iscrowd);
  const standing = single.filter((box) => BY_PEOPLE.includes(box.state));
  const settled = [...standing, ...single.filter((box) => box.state === 'rejected')];
  image.boxes = all.filter((box) => {
    // A box that was moved or renamed is no rejection to a person.
    if (box.state === 'rejected') return !repeats(box, standing);
    if (!FOUND.includes(box.state) || data.foundAreLabels) return true;
    return !isComplete(image, box.class) && !repeats(box, settled);
  });
  return image.boxes;
}

// Those in the labels or on offer, and those in any further `states`.
function shownBoxes(image, ...states) {
  const shown = new Set([...BY_PEOPLE, ...OFFERED, ...states]);
  const inClass = (box) => classes.alone === null || box.class === classes.alone;
  return boxesOf(image).filter((box) => shown.has(box.state) && inClass(box));
}

// How far a box's score is from its threshold, in logits.
function marginOf(box) {
  const logit = (p) => Math.log((p + 1e-6) / (1 - p + 1e-6));
  return Math.abs(logit(box.score) - logit(store.thresholdOf(box)));
}

const isOpen = (box) => FOUND.includes(box.state) && isScored(box);
