// The audit. A region is labelled on a scratch copy of its photo, and then reported as a whole.

// The boxes `around` the region show which objects at its border belong elsewhere.
const audit = { region: null, image: null, around: [], empty: '', request: 0 };

function isInRegion({ bbox: [x, y, width, height] }) {
  const [left, top, across, down] = audit.region;
  const [u, v] = [x + width / 2 - left, y + height / 2 - top];
  return u >= 0 && u < across && v >= 0 && v < down;
}

const auditedBoxes = () => boxesOf(audit.image).filter((box) => BY_PEOPLE.includes(box.state));

// Only the latest request counts, as an earlier one's reply would wipe out the work on the region.
async function loadRegion() {
  const request = (audit.request += 1);
  Object.assign(audit, { region: null, image: null, empty: 'Choosing a region…' });
  forgetScratch();
  changed();
  await link.saving;
  const failed = ({ message }) => ({ sheets: [{ error: message }] });
  const { bbox, sheets } = await fetchSheets('region').catch(failed);
  if (request !== audit.request) return;
  audit.empty = sheets[0]?.error ?? 'Every region has been audited.';
  if (sheets[0]?.rows) beginRegion(run.byName.get(sheets[0].name), bbox);
  changed();
}

function beginRegion(photo, region) {
  Object.assign(audit, {
    region,
    image: newImage({ name: photo.name, size: photo.size, scratch: true }),
  });
  const isLabelled = (box) =>
    ['drawn', 'given', 'accepted', 'kept'].includes(box.state) && !box.iscrowd;
  const labelled = boxesOf(photo).filter(isLabelled);
  const boxes = labelled.filter(isInRegion);
  audit.around = labelled.filter((box) => !isInRegion(box));
  setRows(
    audit.image,
    boxes.map((box) => ({ class: box.class, bbox: box.bbox, kind: 'drawn' })),
  );
  if (place.view === 'audit') showRegion();
}

function showRegion() {
  showAlone(null);
  showImage(audit.image, [audit.region, 0.7]);
  requestAnimationFrame(() => stage.focus());
}

async function reportRegion() {
  const { image, region } = audit;
  if (!image) return;
  const objects = auditedBoxes()
    .filter(isInRegion)
    .map((box) => [box.class, box.bbox]);
  // What was drawn outside joins the labels like any other box, unless a person has boxed it.
  const boxed = audit.around.filter((box) => BY_PEOPLE.includes(box.state));
  const isNews = (box) => box.kind === 'new' && !isInRegion(box) && !repeats(box, boxed);
  const outside = auditedBoxes().filter(isNews);
  if (outside.length) perform([accepting(run.byName.get(image.name), ...outside)]);
  send('report', { name: image.name, bbox: region, objects });
  await loadRegion();
}

scene.overlays.push((context, view) => {
  if (!scene.image.scratch || !audit.region) return;
  drawSpotlight(context, placed(audit.region, view), 0.55);
  Object.assign(context, { strokeStyle: '#fff', lineWidth: 1.5 });
  context.strokeRect(...placed(audit.region, view));
  drawBoxes(
    context,
    audit.around.map((box) => ({ ...box, state: 'left' })),
    view,
    2,
  );
  for (const box of [...audit.around, ...auditedBoxes()]) {
    const [x, y, width, height] = placed(box.bbox, view);
    context.fillStyle = isInRegion(box) ? colourOf(box.class) : themed('muted');
    context.fillRect(x + width / 2 - 2, y + height / 2 - 2, 4, 4);
  }
});

onChange(() => {
  if (place.view !== 'audit') return;
  $('editor').hidden = !audit.image;
  $('blank').hidden = Boolean(audit.image);
  $('blank-text').textContent = audit.empty;
  if (!audit.image) return;
  const count = auditedBoxes().filter(isInRegion).length;
  $('report-text').textContent = count ? `Report ${counted(count, 'object')}` : 'Report as empty';
  $('region-number').textContent = `Region ${counted((run.status?.quality?.regions ?? 0) + 1)}`;
});

$('report-region').onclick = reportRegion;
EDITOR_KEYS.enter = (event) => scene.image.scratch && !event.repeat && reportRegion();
addEventListener('beforeunload', (event) => audit.image?.verdicts.size && event.preventDefault());
