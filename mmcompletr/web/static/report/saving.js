// The files that leave this page: the review, and the labels as they are shown.

const loadAllBoxes = () => Promise.all(images.map(loadBoxes));
const triedClasses = () => data.classes.filter((name) => tried.get(name) !== null);

function download(name, content, indent) {
  const file = new Blob([JSON.stringify(content, null, indent)], { type: 'application/json' });
  element('a', { href: URL.createObjectURL(file), download: name }).click();
}

// Decisions change the scores in the next run, so it is also told how many boxes a threshold adds.
function keptThresholds() {
  const added = images.flatMap(boxesOf).filter((box) => box.state === 'kept');
  const byClass = Map.groupBy(added, (box) => box.class);
  const kept = (name) => ({
    class: name,
    score: tried.get(name),
    adds: byClass.get(name)?.length ?? 0,
  });
  return triedClasses().map(kept);
}

// A fusion learns nothing from verdicts, so there they can simply say what a threshold changes.
function verdictsOfThresholds(image) {
  const moved = boxesOf(image).filter((box) => isOpen(box) && box.state !== box.kind);
  return moved.map((box) => saying(box, box.state === 'kept' ? 'accepted' : 'rejected'));
}

async function saveReview() {
  const hasThresholds = triedClasses().length > 0;
  if (hasThresholds) await loadAllBoxes();
  const entries = [...memory.said].map(([file_name, said]) => ({
    file_name,
    ...said,
    boxes: [...said.boxes.values()],
  }));
  const review = { ...data.review, images: entries };
  if (hasThresholds && data.command === 'complete') review.thresholds = keptThresholds();
  if (hasThresholds && data.command === 'fuse') {
    const more = images.map((image) => ({
      file_name: image.name,
      boxes: verdictsOfThresholds(image),
    }));
    entries.push(...more.filter(({ boxes }) => boxes.length));
  }
  download('review.json', review, 1);
  remember({ saved: true });
  if (!$('next-run').open) $('next-run').showModal();
}

async function saveLabels() {
  await loadAllBoxes();
  const ids = new Map(data.classes.map((name, label) => [name, data.classIds[label]]));
  for (const name of classes.names)
    if (!ids.has(name)) ids.set(name, Math.max(0, ...ids.values()) + 1);
  const inOrder = images.toSorted((a, b) => a.index - b.index);
  const annotations = inOrder.flatMap((image) =>
    boxesOf(image)
      .filter((box) => [...BY_PEOPLE, 'kept'].includes(box.state))
      .map((box) => ({
        image_id: image.id,
        category_id: ids.get(box.class),
        bbox: box.bbox,
        area: areaOf(box),
        iscrowd: box.kind === 'crowd' || box.iscrowd ? 1 : 0,
        score: box.state === 'kept' ? box.score : 1,
      })),
  );
  download('labels.json', {
    images: inOrder.map((image) => {
      const [width, height] = image.size;
      return {
        id: image.id,
        file_name: image.name,
        width,
        height,
        ...(isComplete(image) && { complete: true }),
      };
    }),
    categories: [...ids].map(([name, id]) => ({ id, name })),
    annotations: annotations.map((annotation, i) => ({ id: i + 1, ...annotation })),
  });
}

$('save').onclick = PAGE_KEYS.s = saveReview;
$('save-labels').onclick = saveLabels;
$('copy-command')?.addEventListener('click', async ({ target }) => {
  await navigator.clipboard.writeText($('command').textContent);
  target.textContent = 'Copied';
});
