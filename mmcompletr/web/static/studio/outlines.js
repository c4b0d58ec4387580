// Help from the outliner: a click boxes an object, a key tightens a box, clicks correct an outline.

import { boxesOf } from '../shared/boxes.js';
import { addClass, classes } from '../shared/classes.js';
import { $, changed, onChange, toast } from '../shared/dom.js';
import { edit } from '../shared/editing.js';
import { drawing, moving } from '../shared/events.js';
import { EDITOR_KEYS } from '../shared/keys.js';
import { scene, selectedBox } from '../shared/stage.js';
import { call } from './link.js';

// The outline that is being corrected: the box's `id`, its first `box`, and the clicks so far.
let correction = null;
let [waiting, prepared] = [0, null];

const nameOfFile = (photo) => (photo.of ?? photo).name;

export function outliningHint() {
  if (waiting) return 'Outlining… The first time on a photo takes some seconds';
  return correction ? 'Click what belongs to it, or inside the outline what does not' : '';
}

// A run with an outline gets one for each object, which nobody expects of a mere box.
const keptOf = ({ segmentation }, photo) =>
  correction || boxesOf(photo).some((box) => box.outline) ? { segmentation } : {};

// Resolves to a `bbox` with its `segmentation`, or to null.
async function outline(photo, prompt) {
  waiting += 1;
  changed();
  try {
    const found = await call('outline', { photo: nameOfFile(photo), ...prompt });
    if (!found) toast('There seems to be no object there. Drag a box instead.');
    return found;
  } catch (error) {
    toast(error.message);
    return null;
  } finally {
    waiting -= 1;
    changed();
  }
}

async function boxObject(point) {
  const { photo } = scene;
  const classId = classes.pen ?? (await addClass('What is this?'));
  const found = classId !== null && (await outline(photo, { inside: [point] }));
  if (!found) return;
  edit([drawing(photo, { class: classId, bbox: found.bbox }, keptOf(found, photo))], null, photo);
}

async function refit(prompt) {
  const [{ photo }, box] = [scene, selectedBox()];
  const found = box && (await outline(photo, prompt ?? { box: box.bbox }));
  if (!found) return;
  edit([moving(photo, box, found.bbox, keptOf(found, photo))], scene.selected, photo);
}

function toggleCorrection() {
  // The report on a region holds no outlines.
  const box = !scene.photo.of && selectedBox();
  correction = box && !correction ? { id: box.id, box: box.bbox, inside: [], outside: [] } : null;
  if (correction && !box.outline) refit();
  changed();
}

function covers({ outline: rings }, point) {
  const points = (ring) => `M${ring.join(' ')}Z`;
  const path = new Path2D((rings ?? []).map(points).join(''));
  return new OffscreenCanvas(1, 1).getContext('2d').isPointInPath(path, ...point);
}

// Whether it has used the click.
export function clicked(point, event, under) {
  if (correction) {
    // A click near an earlier one of the other kind takes its place.
    const [own, other] = covers(selectedBox(), point)
      ? ['outside', 'inside']
      : ['inside', 'outside'];
    const reach = Math.min(...correction.box.slice(2)) / 8;
    const isFar = ([x, y]) => Math.hypot(x - point[0], y - point[1]) > reach;
    correction[other] = correction[other].filter(isFar);
    correction[own].push(point);
    const { box, inside, outside } = correction;
    refit({ box, inside, outside });
    return true;
  }
  // Among crowded objects, the middle of one often lies in its neighbour's box.
  if (!$('one-click').checked || (under && !event.shiftKey) || selectedBox()) return false;
  boxObject(point);
  return true;
}

onChange(() => {
  if (correction && selectedBox()?.id !== correction.id) correction = null;
  $('correct-outline').ariaPressed = Boolean(correction);
  $('tighten').disabled = $('correct-outline').disabled = !selectedBox();
  if (!$('one-click').checked || !scene.photo?.rows || prepared === scene.photo) return;
  prepared = scene.photo;
  call('prepare', { photo: nameOfFile(prepared) }).catch((error) => toast(error.message));
});

$('tighten').onclick = EDITOR_KEYS.t = () => refit();
$('correct-outline').onclick = EDITOR_KEYS.e = toggleCorrection;
$('one-click').onchange = changed;
EDITOR_KEYS.w = () => $('one-click').click();
