// Reviewing one image: the stage, and the controls beside it.

const CROPS = 12;
const STATE_NAMES = {
  drawn: 'Drawn',
  given: 'Given',
  crowd: 'Crowd region',
  kept: data.thresholds ? 'Added' : 'Fused',
  left: 'Left out',
  accepted: 'Accepted',
  rejected: 'Rejected',
};
let selectedKey = null;
let doubtful = [];
// Whether the selection came from the list of doubtful boxes, rather than from a click.
let walking = false;

function openViewer(image) {
  if (!$('viewer').open) {
    $('viewer').append($('toolbar'));
    $('viewer').showModal();
  }
  const pictureOf = ({ pictures }, onload) =>
    pictures && element('img', { src: fileUrl(pictures[0]), onload });
  Object.assign(scene, { image, picture: pictureOf(image, changed) });
  scene.view = wholeImage();
  selectedKey = null;
  requestBoxes(image);
  const next = neighbour(1);
  if (next) {
    requestBoxes(next);
    pictureOf(next, null);
  }
  changed();
}

// By rank, as a filter may have dropped the open image from the list.
function neighbour(step) {
  const beyond = (image) => (image.position - scene.image.position) * step > 0;
  return step > 0 ? listed.find(beyond) : listed.findLast(beyond);
}

const stepImage = (step) => neighbour(step) && openViewer(neighbour(step));
const chosenLabel = () => Number($('box-class').value);

function select(box) {
  selectedKey = box?.key ?? null;
  walking = false;
  changed();
}

function visit(box) {
  select(box);
  walking = true;
  if (box) bringIntoView(box);
}

const selectedRank = () => doubtful.findIndex((box) => box.key === selectedKey);
const stepBox = (step) => visit(doubtful[clamp(selectedRank() + step, 0, doubtful.length - 1)]);

function judge(verdict) {
  const box = scene.selected;
  if (!box) return;
  // A box drawn here by mistake is no example of anything, and one drawn before needs no consent.
  const needless = verdict === 'rejected' ? ['new'] : ['drawn', 'crowd'];
  const open = doubtful.slice(selectedRank() + 1).find(({ state }) => SCORED.includes(state));
  decide(scene.image, [[box, needless.includes(box.kind) ? 'undecided' : verdict]]);
  if (walking && open && verdict !== 'undecided') visit(open);
}

function addBox(bbox) {
  const box = { class: data.classes[chosenLabel()], bbox };
  selectedKey = keyOf(box);
  walking = false;
  decide(scene.image, [[box, 'accepted']]);
}

function chooseClass(label) {
  if (label >= data.classes.length) return;
  $('box-class').value = label;
  const box = scene.selected;
  if (!box || box.label === label) return changed();
  const renamed = { ...box, class: data.classes[label] };
  selectedKey = keyOf(renamed);
  decide(scene.image, [
    [box, box.kind === 'new' ? 'undecided' : 'rejected'],
    [renamed, 'accepted'],
  ]);
}

function showCrops() {
  const first = Math.max(selectedRank(), 0);
  const boxes = doubtful.slice(first - (first % CROPS)).slice(0, CROPS);
  const crops = boxes.map((box) => {
    const className = `crop ${box.state} ${box.key === selectedKey ? 'selected' : ''}`;
    const score = element('span', {}, box.score.toFixed(2));
    const properties = { className, title: box.class, tabIndex: -1, onclick: () => visit(box) };
    return element('button', properties, element('canvas'), score);
  });
  $('crops').replaceChildren(...crops);
  boxes.forEach((box, i) => {
    const { context, width, height } = blank(crops[i].firstChild);
    const view = viewOf(box.bbox, width, height, 0.62);
    drawPicture(context, scene.image, scene.picture, view);
    drawBoxes(context, [box], view, 1.4);
  });
}

function showControls() {
  const { image, selected } = scene;
  const rank = listed.indexOf(image) + 1;
  $('image-name').textContent = image.name;
  $('position').textContent = rank ? `${counted(rank)} of ${counted(listed.length)}` : '';
  $('previous').disabled = !neighbour(-1);
  $('next').disabled = !neighbour(1);

  $('selection').className = selected?.state ?? 'muted';
  const score = selected && isScored(selected) ? ` ${selected.score.toFixed(2)}` : '';
  $('selection').textContent = selected
    ? `${STATE_NAMES[selected.state]}: ${selected.class}${score}`
    : 'Click a box, or press ↓';
  for (const id of ['accept', 'reject', 'withdraw']) $(id).disabled = !selected;
  $('box-class').value = selected?.label ?? focusedLabel ?? chosenLabel();

  $('complete').checked = isComplete(image);
  $('class-complete').checked = isClassComplete(image, chosenLabel());
  // Until the boxes have arrived, there is nothing to vouch for.
  $('complete').disabled = !image.rows;
  $('class-complete').disabled = !image.rows || isComplete(image);
  $('class-complete-label').hidden = data.classes.length < 2;
  $('class-complete-name').textContent = `No ${data.classes[chosenLabel()]} is missing`;
}

onChange(() => {
  if (!$('viewer').open) return;
  const shown = { nearMisses: $('show-left').checked, votes: $('show-votes').checked };
  scene.boxes = shownBoxes(scene.image, shown);
  scene.selected = scene.boxes.find((box) => box.key === selectedKey && box.state !== 'vote');
  doubtful = byDoubt(scene.boxes);
  showControls();
  showCrops();
  drawStage();
});

$('viewer').onclose = () => {
  if ($('viewer').open) return;
  $('toolbar-home').append($('toolbar'));
  changed();
};
$('close').onclick = () => $('viewer').close();
$('previous').onclick = () => stepImage(-1);
$('next').onclick = () => stepImage(1);
$('accept').onclick = () => judge('accepted');
$('reject').onclick = () => judge('rejected');
$('withdraw').onclick = () => judge('undecided');
$('box-class').onchange = () => chooseClass(chosenLabel());
$('complete').onchange = ({ target }) => markComplete(scene.image, null, target.checked);
$('class-complete').onchange = ({ target }) =>
  markComplete(scene.image, chosenLabel(), target.checked);
$('show-left').onchange = $('show-votes').onchange = changed;
// Left in focus, a list or the slider would keep the keys for itself.
$('viewer').addEventListener('change', ({ target }) => target.matches('select') && stage.focus());
$('threshold').onpointerup = () => stage.focus();
