// What a person can do to boxes, as changes that are made, undone and redone in steps.
// A change is an image with an entry of a review file.

const undoable = { past: [], future: [] };

function saying(box, verdict) {
  const crowd = box.kind === 'crowd' || box.iscrowd ? { iscrowd: 1 } : {};
  return { class: box.class, bbox: box.bbox, ...crowd, verdict };
}

// Whether a box would stay in the labels, or may, unless it is rejected.
const isLabel = (box) => box.kind !== 'new' && (data.foundAreLabels || !FOUND.includes(box.kind));
const accepting = (image, ...boxes) => [image, { boxes: boxes.map((b) => saying(b, 'accepted')) }];

// A box that was drawn here, where no model saw anything, is no example of anything.
function deleting(image, box) {
  const found = image.rows.filter((row) => FOUND.includes(row.kind));
  const slip = box.kind === 'new' && (data.foundAreLabels || !repeats(box, found));
  return [image, { boxes: [saying(box, slip ? 'undecided' : 'rejected')] }];
}

function replacing(image, box, fields) {
  const successor = { ...box, ...fields };
  if (keyOf(successor) === box.key) return accepting(image, box);
  const goes = isLabel(box) || (isScored(box) && !repeats(box, [successor]));
  const boxes = [saying(box, goes ? 'rejected' : 'undecided'), saying(successor, 'accepted')];
  return [image, { boxes }];
}

// Declares the boxes in sight to be all there are, or takes back all that this did.
function declaring(image, complete) {
  const boxes = complete
    ? shownBoxes(image).filter((box) => [...OFFERED, 'given'].includes(box.state))
    : shownBoxes(image).filter((box) => box.vouched);
  const scope =
    classes.alone === null ? { complete } : { complete_classes: { [classes.alone]: complete } };
  const verdict = complete ? 'accepted' : 'undecided';
  return [image, { ...scope, boxes: boxes.map((box) => saying(box, verdict)) }];
}

function inverseOf([image, { boxes, complete, complete_classes: closed = {} }]) {
  const before = (box) => image.verdicts.get(keyOf(box))?.verdict ?? 'undecided';
  const wasClosed = Object.keys(closed).map((name) => [name, image.closed.has(name)]);
  const entry = {
    boxes: boxes.map((box) => saying(box, before(box))),
    complete: complete === undefined ? undefined : isComplete(image),
    complete_classes: Object.fromEntries(wasClosed),
  };
  return [image, entry];
}

// Returns the changes that take these back. Those on a scratch image stay on this page.
function perform(changes) {
  const inverse = changes.map((change) => {
    const back = inverseOf(change);
    applyEntry(...change);
    return back;
  });
  const kept = changes.filter(([image]) => !image.scratch);
  if (kept.length) store.save(kept.map(([image, entry]) => ({ file_name: image.name, ...entry })));
  changed();
  return inverse.reverse();
}

// One step, after which the box with the key `selected` is.
function edit(changes, selected = null) {
  const inGrid = !stage.checkVisibility();
  undoable.past.push({ changes: perform(changes), to: scene.selected, from: selected, inGrid });
  undoable.future = [];
  scene.selected = selected;
}

function travel(from, to) {
  const step = from.pop();
  if (!step) return;
  to.push({ ...step, changes: perform(step.changes), to: step.from, from: step.to });
  // A step is taken back where it can be seen.
  const [[image]] = step.changes;
  if (step.inGrid && !stage.checkVisibility() && $('grid').checkVisibility()) store.reloadGrid();
  else if (image !== scene.image || !stage.checkVisibility()) store.open(image);
  scene.selected = step.to;
}

const undo = () => travel(undoable.past, undoable.future);
const redo = () => travel(undoable.future, undoable.past);

// A scratch image's steps mean nothing once it is gone.
function forgetScratch() {
  const isReal = ({ changes }) => changes.every(([image]) => !image.scratch);
  for (const side of ['past', 'future']) undoable[side] = undoable[side].filter(isReal);
}
