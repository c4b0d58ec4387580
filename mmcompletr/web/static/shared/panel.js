// The editor's bar, and the panel beside its stage.

import { BY_PEOPLE, OFFERED, boxesOf, isComplete } from './boxes.js';
import {
  addClass,
  classChosenIn,
  classes,
  colourOf,
  fillWithClasses,
  nameOf,
  showAlone,
  swatch,
} from './classes.js';
import { $, changed, counted, data, element, fill, onChange } from './dom.js';
import { drawCrop } from './drawing.js';
import * as editing from './editing.js';
import { host } from './host.js';
import { captionOf, scene, selectedBox, setView, stage, zoomBy } from './stage.js';
import { canRedo, canUndo, redo, undo } from './steps.js';

const CROPS = 6;
const STATE_NAMES = {
  drawn: 'Drawn',
  given: 'Given',
  added: data.keptName ?? 'Added',
  suggested: 'Suggested',
  candidate: 'Left out',
  far: 'Left out',
  accepted: 'Accepted',
  rejected: 'Deleted',
};

function classRow({ id, name }, position, count) {
  const isAlone = classes.alone === id;
  const pick = element(
    'button',
    {
      className: 'pick',
      title: name,
      ariaPressed: classes.pen === id,
      onclick: () => editing.takePen(id),
    },
    swatch(colourOf(id)),
    element('span', {}, name),
    element('small', { title: 'On this photo' }, count ? counted(count) : ''),
    position < 9 ? element('kbd', {}, position + 1) : '',
  );
  const only = { className: 'only', title: `Show only ${name}`, ariaPressed: isAlone };
  const onclick = () => showAlone(isAlone ? null : id);
  return element('li', {}, pick, element('button', { ...only, onclick }, 'only'));
}

function showClasses() {
  const counts = (box) => [...BY_PEOPLE, ...OFFERED].includes(box.state);
  const boxes = boxesOf(scene.photo).filter((box) => counts(box) && host.shows(box, scene.photo));
  const byClass = Map.groupBy(boxes, (box) => box.class);
  const numbers = classes.all.map(({ id }) => byClass.get(id)?.length);
  const rows = () => classes.all.map((each, i) => classRow(each, i, numbers[i]));
  fill($('class-list'), [classes.all, classes.pen, classes.alone, numbers], rows);
}

function showSelection() {
  const box = selectedBox();
  $('no-selection').hidden = Boolean(box);
  $('box').hidden = !box;
  if (!box) return;
  const standing = STATE_NAMES[box.state] + (box.by ? ` by ${box.by}` : '');
  const text = `${standing}: ${captionOf(box)}${box.crowd ? ' (crowd region)' : ''}`;
  $('selection').replaceChildren(swatch(colourOf(box.class)), text);
  $('selection').title = text;
  fillWithClasses($('box-class'), box.class);
  $('accept').disabled = !editing.canAccept(box);
  $('reject').disabled = box.state === 'rejected';
  $('withdraw').hidden = !box.before;
}

function showCrops() {
  const open = editing.doubtfulBoxes();
  const rank = Math.max(editing.rankIn(open), 0);
  const boxes = open.slice(rank - (rank % CROPS)).slice(0, CROPS);
  const picture = $('picture');
  $('doubtful').hidden = !boxes.length;
  const content = [boxes, scene.selected, picture.currentSrc, picture.complete, classes.all];
  fill($('crops'), [...content, $('crops').clientWidth], () =>
    boxes.map((box) => {
      const className = `crop ${box.id === scene.selected ? 'selected' : ''}`;
      const onclick = () => editing.visit(box);
      const canvas = element('canvas');
      queueMicrotask(() => drawCrop(canvas, scene.photo, picture, box));
      const properties = { className, title: nameOf(box.class), tabIndex: -1, onclick };
      return element('button', properties, canvas, element('span', {}, captionOf(box)));
    }),
  );
}

function showPhotoControls() {
  const { photo } = scene;
  const offered = editing.offeredBoxes().length;
  const missing = classes.alone === null ? 'Nothing' : `No ${nameOf(classes.alone)}`;
  $('accept-all').disabled = !offered;
  $('accept-all-text').textContent = offered > 1 ? `Accept all ${counted(offered)}` : 'Accept all';
  $('complete').checked = isComplete(photo, classes.alone);
  $('complete').disabled = !editing.canDeclare();
  $('complete-text').textContent = `${missing} is missing here`;
  $('image-name').textContent = $('image-name').title = photo.name;
  $('position').textContent = host.positionText(photo);
  $('previous').disabled = !host.neighbour(-1);
  $('next').disabled = !host.neighbour(1);
  $('undo').disabled = !canUndo();
  $('redo').disabled = !canRedo();
}

onChange(() => {
  if (!scene.photo || !stage.checkVisibility()) return;
  showClasses();
  showSelection();
  showCrops();
  showPhotoControls();
});

$('previous').onclick = () => editing.stepPhoto(-1);
$('next').onclick = () => editing.stepPhoto(1);
$('undo').onclick = undo;
$('redo').onclick = redo;
$('zoom-in').onclick = () => zoomBy(1.5);
$('zoom-out').onclick = () => zoomBy(1 / 1.5);
$('fit').onclick = () => setView(null);
$('accept').onclick = editing.accept;
$('reject').onclick = editing.reject;
$('withdraw').onclick = editing.withdraw;
$('accept-all').onclick = editing.acceptAll;
$('box-class').onchange = async ({ target }) => {
  const box = selectedBox();
  const id = await classChosenIn(target);
  if (id !== null) editing.relabel(box, id);
  changed();
};
$('complete').onchange = editing.toggleComplete;
$('show-left').onchange = $('show-rejected').onchange = changed;
$('add-class').onclick = async () => {
  const id = await addClass('Name the new class');
  if (id !== null) editing.takePen(id);
  stage.focus();
};
// Left in focus after a click, a control would keep the keys for itself.
$('editor').addEventListener('change', ({ target }) => target.matches('select') && stage.focus());
$('editor').addEventListener('click', ({ target, detail }) => {
  if (detail && target.closest('button, label') && !target.closest('label:has(select)'))
    stage.focus();
});
