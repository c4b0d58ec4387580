// The files that leave this page: the review, and the labels as they are shown.

import { BY_PEOPLE, boxesOf, isComplete } from '../shared/boxes.js';
import { classes, labelOf } from '../shared/classes.js';
import { $, data, element } from '../shared/dom.js';
import { areaOf } from '../shared/geometry.js';
import { PAGE_KEYS } from '../shared/keys.js';
import { memory, remember } from './memory.js';
import { fetchScript, loadAllBoxes, photos } from './run.js';
import { addedCount, triedFor } from './thresholds.js';

const ORIGINS = {
  drawn: 'drawn',
  accepted: 'accepted',
  added: data.foundAreLabels ? 'fused' : 'completed',
};

function download(name, text) {
  const file = new Blob([text], { type: 'application/json' });
  element('a', { href: URL.createObjectURL(file), download: name }).click();
}

// Answers change the scores, so the run is also told how many boxes a threshold was seen to add.
function withCount(event) {
  const shown = data.classes.find(({ id }) => id === event.class);
  const holds = event.type === 'threshold' && shown && event.score === triedFor(shown.id);
  return holds ? { ...event, adds: addedCount(shown) } : event;
}

async function saveReview() {
  // The run has these anyway, so their loss must not keep anyone from saving.
  const earlier = await fetchScript(data.events, []);
  const lines = [...earlier, ...memory.events.map(withCount)].map((each) => JSON.stringify(each));
  download(
    'review.json',
    `{"mmcompletr_review": ${data.reviewVersion}, "events": [\n${lines.join(',\n')}\n]}\n`,
  );
  remember([]);
  if (!$('next-run').open) $('next-run').showModal();
}

// The run's own COCO file, with only that changed which was changed here. `ids` are its boxes'.
async function saveLabels() {
  const [{ coco, ids }] = await Promise.all([fetchScript(data.labels), loadAllBoxes()]);
  const written = new Map(
    coco.annotations.map((entry, i) => [`${ids[i]} ${entry.image_id}`, entry]),
  );
  const nextId = (entries) => entries.reduce((last, { id }) => Math.max(last, id), 0) + 1;
  let freeId = nextId(coco.annotations);
  for (const { name } of classes.all.slice(coco.categories.length))
    coco.categories.push({ id: nextId(coco.categories), name });

  function entryOf(box, row, image) {
    const entry = written.get(`${box.id} ${image.id}`) ?? { id: freeId++, image_id: image.id };
    if (!entry.bbox || box.bbox !== row.bbox) {
      // As in a run, a move drops a model's outline and leaves a person's.
      if (entry.outlined_by) entry.segmentation = entry.outlined_by = undefined;
      if (!entry.segmentation?.length) entry.area = areaOf(box);
      Object.assign(entry, { bbox: box.bbox, iscrowd: box.crowd ? 1 : 0 });
    }
    if (!entry.attributes || (row.state === 'added' && box.state !== 'added')) {
      entry.score = box.state === 'added' ? box.score : 1;
      entry.attributes = { ...entry.attributes, origin: ORIGINS[box.state] };
    }
    return { ...entry, category_id: coco.categories[labelOf(box.class)].id };
  }

  const annotations = photos
    .toSorted((a, b) => a.index - b.index)
    .flatMap((photo) => {
      const [image, rows] = [
        coco.images[photo.index],
        new Map(photo.rows.map((row) => [row.id, row])),
      ];
      image.complete = isComplete(photo) || undefined;
      const labels = boxesOf(photo).filter((box) => [...BY_PEOPLE, 'added'].includes(box.state));
      return labels.map((box) => entryOf(box, rows.get(box.id), image));
    });
  download('labels.json', JSON.stringify({ ...coco, annotations }));
}

// The page holds no path, as it may be copied or passed on. It knows only where it lies now.
function ownFolder() {
  if (location.protocol !== 'file:') return 'RUN';
  const path = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, '');
  if (location.host) return `"//${location.host}${path}"`;
  if (/^\/[a-z]:/i.test(path)) return `"${path.slice(1)}"`;
  return /^[\w/.-]+$/.test(path) ? path : `'${path.replaceAll("'", `'\\''`)}'`;
}

$('own-folder').textContent = ownFolder();
$('save').onclick = PAGE_KEYS.s = saveReview;
$('save-labels').onclick = saveLabels;
$('copy-command').onclick = async ({ target }) => {
  await navigator.clipboard.writeText($('command').textContent);
  target.textContent = 'Copied';
};
