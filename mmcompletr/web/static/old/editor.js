// Editing one image: what the keys and buttons do, and the panel beside the stage.

const CROPS = 6;
// In pixels of the screen.
const NUDGE_PIXELS = 2;
const LEAST_PIXELS = 3;
const STATE_NAMES = {
  drawn: 'Drawn',
  given: 'Fused',
  crowd: 'Crowd region',
  kept: data.keptName,
  suggested: 'Suggested',
  left: 'Left out',
  far: 'Left out',
  accepted: 'Accepted',
  rejected: 'Rejected',
};
// Whether the selection came from the list of doubtful boxes, rather than from a click.
let walking = false;

function select(box) {
  scene.selected = box?.key ?? null;
  walking = false;
  changed();
}

function visit(box) {
  select(box);
  walking = true;
  if (box) bringIntoView(box);
}

// The open boxes from the least certain, and then the others from the top.
function walkingOrder() {
  const boxes = visibleBoxes();
  return [
    ...boxes.filter(isOpen).sort((a, b) => marginOf(a) - marginOf(b)),
    ...boxes.filter((box) => !isOpen(box)).sort((a, b) => a.bbox[1] - b.bbox[1]),
  ];
}

function stepBox(step) {
  const boxes = walkingOrder();
  visit(
    boxes[clamp(boxes.findIndex((box) => box.key === scene.selected) + step, 0, boxes.length - 1)],
  );
}

// Makes a change to the selected box, and goes on to the next doubt if the person is walking them.
function settle(change) {
  const box = selectedBox();
  if (!box) return;
  const order = walkingOrder().filter(isOpen);
  const rank = Math.max(
    order.findIndex(({ key }) => key === box.key),
    0,
  );
  edit([change(scene.image, box)]);
  const left = walkingOrder().filter(isOpen);
  if (!walking || !left.length) return;
  visit(left[Math.min(rank, left.length - 1)]);
}

const withdrawing = (image, box) => [image, { boxes: [saying(box, 'undecided')] }];
const offeredBoxes = () => visibleBoxes().filter((box) => OFFERED.includes(box.state));
const acceptAll = () => offeredBoxes().length && edit([accepting(scene.image, ...offeredBoxes())]);

// Until the boxes have arrived, there is nothing to vouch for.
const canDeclare = () => scene.image.rows && (classes.alone === null || !isComplete(scene.image));

// It does not go by the checkbox, which may be a frame behind.
function toggleComplete() {
  if (!canDeclare() || scene.image.scratch) return;
  edit([declaring(scene.image, !isComplete(scene.image, classes.alone))]);
}

function alter(box, fields) {
  edit([replacing(scene.image, box, fields)], keyOf({ ...box, ...fields }));
}

// A new box is left unselected, so that choosing a class for the next one does not touch it.
async function finishDraft() {
  const { draft, image } = scene;
  const isBox = Math.min(...draft.bbox.slice(2)) * currentView().scale >= LEAST_PIXELS;
  if (isBox && !draft.class) draft.class = await addClass('What is this?');
  scene.draft = null;
  if (isBox && draft.key) alter(selectedBox() ?? draft, { bbox: draft.bbox });
  else if (isBox && draft.class) edit([accepting(image, draft)]);
  changed();
}

// For the keyboard: a box in the middle of the view, to be moved and sized with the arrows.
async function placeBox() {
  const like = visibleBoxes().findLast((box) => box.class === classes.pen);
  const half = (like?.bbox.slice(2) ?? [80, 80].map((n) => n / currentView().scale)).map(
    (n) => n / 2,
  );
  const [x, y] = inImage(stageCentre());
  const bbox = spanning([x - half[0], y - half[1]], [x + half[0], y + half[1]]);
  const box = { class: classes.pen ?? (await addClass('What is the box for?')), bbox };
  if (box.class) edit([accepting(scene.image, box)], keyOf(box));
}

// A draft grows for as long as the key is held, so that one undo takes it all back.
function nudge(direction, resizes, repeating) {
  const box = scene.draft ?? selectedBox();
  if (!box || box.state === 'rejected') return;
  const shift = direction.map(
    (n) => (n * NUDGE_PIXELS * (repeating ? 3 : 1)) / currentView().scale,
  );
  scene.draft = { ...box, state: 'accepted', bbox: dragged(box.bbox, shift, resizes && [1, 1]) };
  addEventListener('keyup', () => scene.draft && finishDraft(), { once: true });
  changed();
}

function takePen(name) {
  classes.pen = name;
  if (classes.alone !== null) showAlone(name);
  select(null);
}

// A number key: for the selected box or, if there is none, for the next that is drawn.
function chooseClass(name) {
  if (name === undefined) return;
  const box = selectedBox();
  if (!box) takePen(name);
  else if (walking) settle((image) => replacing(image, box, { class: name }));
  else alter(box, { class: name });
}

function classRow(name, position, count) {
  const isAlone = classes.alone === name;
  const pick = element(
    'button',
    {
      className: 'pick',
      title: name,
      ariaPressed: classes.pen === name,
      onclick: () => takePen(name),
    },
    swatch(colourOf(name)),
    element('span', {}, name),
    element('small', { title: 'On this image' }, count ? counted(count) : ''),
    position < 9 ? element('kbd', {}, position + 1) : '',
  );
  const only = { className: 'only', title: `Show only ${name}`, ariaPressed: isAlone };
  const onclick = () => showAlone(isAlone ? null : name);
  return element('li', {}, pick, element('button', { ...only, onclick }, 'only'));
}

function showClasses() {
  const counts = new Map(classes.names.map((name) => [name, 0]));
  for (const box of boxesOf(scene.image)) {
    if ([...BY_PEOPLE, ...OFFERED].includes(box.state))
      counts.set(box.class, counts.get(box.class) + 1);
  }
  const rows = () => classes.names.map((name, i) => classRow(name, i, counts.get(name)));
  fill($('class-list'), [classes, [...counts.values()]], rows);
}

function showSelection() {
  const box = selectedBox();
  $('no-selection').hidden = Boolean(box);
  $('box').hidden = !box;
  if (!box) return;
  const isOwn = box.kind === 'new' && box.state === 'accepted';
  const score = isOpen(box) ? ` ${box.score.toFixed(2)}` : '';
  const text = `${isOwn ? 'Yours' : STATE_NAMES[box.state]}: ${box.class}${score}`;
  $('selection').replaceChildren(swatch(colourOf(box.class)), text);
  fillWithClasses($('box-class'), box.class);
  $('accept').disabled = BY_PEOPLE.includes(box.state) && box.state !== 'given';
  $('reject').hidden = box.state === 'rejected';
  $('withdraw').hidden = box.state !== 'rejected';
}

function showCrops() {
  const open = walkingOrder().filter(isOpen);
  const rank = Math.max(
    open.findIndex((box) => box.key === scene.selected),
    0,
  );
  const boxes = open.slice(rank - (rank % CROPS)).slice(0, CROPS);
  const picture = $('picture');
  $('doubtful').hidden = !boxes.length;
  const content = [
    boxes,
    scene.selected,
    picture.currentSrc,
    picture.complete,
    $('crops').clientWidth,
  ];
  fill($('crops'), content, () =>
    boxes.map((box) => {
      const className = `crop ${box.key === scene.selected ? 'selected' : ''}`;
      const properties = { className, title: box.class, tabIndex: -1, onclick: () => visit(box) };
      const canvas = element('canvas');
      queueMicrotask(() => drawCrop(canvas, scene.image, picture, box));
      const caption = element('span', {}, `${box.class} ${box.score.toFixed(2)}`);
      return element('button', properties, canvas, caption);
    }),
  );
}

function showImageControls() {
  const { image } = scene;
  const offered = offeredBoxes().length;
  $('accept-all').disabled = !offered;
  $('accept-all-text').textContent = offered > 1 ? `Accept all ${counted(offered)}` : 'Accept all';
  $('complete').checked = isComplete(image, classes.alone);
  $('complete').disabled = !canDeclare();
  $('complete-text').textContent =
    `${classes.alone === null ? 'Nothing' : `No ${classes.alone}`} is missing here`;
  $('image-name').textContent = image.name;
  $('position').textContent = store.positionText(image);
  $('previous').disabled = !store.neighbour(-1);
  $('next').disabled = !store.neighbour(1);
  $('undo').disabled = !undoable.past.length;
  $('redo').disabled = !undoable.future.length;
}

onChange(() => {
  if (!scene.image || !stage.checkVisibility()) return;
  showClasses();
  showSelection();
  showCrops();
  showImageControls();
});

const stepImage = (step) => store.neighbour(step) && store.open(store.neighbour(step));

$('previous').onclick = () => stepImage(-1);
$('next').onclick = () => stepImage(1);
$('undo').onclick = undo;
$('redo').onclick = redo;
$('zoom-in').onclick = () => scene.image.size && zoomBy(1.5);
$('zoom-out').onclick = () => scene.image.size && zoomBy(1 / 1.5);
$('fit').onclick = () => setView(null);
$('accept').onclick = () => settle(accepting);
$('reject').onclick = () => settle(deleting);
$('withdraw').onclick = () => settle(withdrawing);
$('accept-all').onclick = acceptAll;
$('box-class').onchange = async ({ target }) => {
  const box = selectedBox();
  const name = await classChosenIn(target);
  if (name !== null) alter(box, { class: name });
  changed();
};
$('complete').onchange = toggleComplete;
$('show-left').onchange = $('show-rejected').onchange = changed;
$('add-class').onclick = async () => {
  const name = await addClass('Name the new class');
  if (name !== null) takePen(name);
  stage.focus();
};
// Left in focus after a click, a control would keep the keys for itself.
$('editor').addEventListener('change', ({ target }) => target.matches('select') && stage.focus());
$('editor').addEventListener('click', ({ target, detail }) => {
  if (detail && target.closest('button, label') && !target.closest('label:has(select)'))
    stage.focus();
});
