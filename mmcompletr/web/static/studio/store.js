// The photos and the run's status, as the server last told them.

const PICTURE_SIDES = [480, 1500, 3000, 8000];
// How long to wait before asking again, while the models are at work and while they are not.
const BUSY_MILLISECONDS = 300;
const IDLE_MILLISECONDS = 1500;
const run = { status: null, images: [], byName: new Map(), listing: null };
const synced = { version: '', names: '', wake: () => {}, again: false };

const store = {
  stateOf: (row) => row.kind,
  thresholdOf: (box) => box.threshold,
  load: () => refresh(),
  save: (entries) => send('edit', { entries }),
  keepClass: (name) => send('name-class', { name }),
  pictureUrl(image, pixels) {
    const needed = Math.min(pixels, Math.max(...(image.size ?? [pixels])));
    const side = PICTURE_SIDES.find((each) => each >= needed) ?? PICTURE_SIDES.at(-1);
    return `picture?of=${run.listing}&position=${run.byName.get(image.name).position}&side=${side}`;
  },
  positionText: (image) => (image.scratch ? '' : stripPosition(image)),
  neighbour: (step) => (scene.image.scratch ? undefined : stripNeighbour(step)),
  open: (image) => (image.scratch ? go('audit') : go('photos', image)),
  leave: returnToGrid,
  reloadGrid: loadGrid,
};

async function listPhotos(rescan) {
  const { names, listing } = await call('photos', { rescan });
  if (listing === run.listing) return;
  const added = run.listing ? names.filter((name) => !run.byName.has(name)).length : 0;
  run.images = names.map((name, position) =>
    Object.assign(run.byName.get(name) ?? newImage({ name }), { position }),
  );
  run.byName = new Map(run.images.map((image) => [image.name, image]));
  run.listing = listing;
  if (added) toast(`Found ${counted(added, 'new photo')}.`);
  filterStrip();
  if (scene.image && !run.byName.has(scene.image.name)) showImage(run.images[0]);
}

// A suggestion that someone is looking at stays as it is, even if the model has changed its mind.
function keepInHand(image, rows) {
  const held = image === scene.image && image.rows?.find((row) => row.key === scene.selected);
  if (!held || !isScored(held)) return;
  const successor = rows.findIndex((row) => isScored(row) && repeats(row, [held]));
  rows[successor < 0 ? rows.length : successor] = held;
}

// Asks for something with sheets, each of which is all about one photo, and takes those in.
async function fetchSheets(route, body) {
  const before = link.confirmed;
  const reply = await call(route, body);
  // An edit that was confirmed meanwhile may be missing from the reply, but is in place here.
  reply.isCurrent = link.confirmed === before;
  const unsaved = link.unsaved.flatMap(({ body }) => body.entries ?? []);
  for (const { name, entry, rows, ...fields } of reply.sheets) {
    const image = run.byName.get(name);
    if (!image) continue;
    Object.assign(image, { error: null }, fields);
    if (!rows) continue;
    keepInHand(image, rows);
    if (reply.isCurrent || !image.rows) {
      forgetEntries(image);
      [entry, ...unsaved.filter((each) => each.file_name === name)].forEach((each) =>
        applyEntry(image, each),
      );
    }
    setRows(image, rows);
  }
  return reply;
}

async function sync() {
  const open = scene.image && !scene.image.scratch && stage.checkVisibility() ? [scene.image] : [];
  const near = open.length ? [store.neighbour(1), ...stripInSight()] : [];
  const others = new Set(near.filter((image) => image && image !== open[0]));
  const [first, later] = [open, [...others]].map((images) => images.map(({ name }) => name));
  const names = JSON.stringify([first, later]);
  const status = await fetchSheets('view', {
    first,
    later,
    known: names === synced.names ? synced.version : '',
  });
  Object.assign(synced, { names, version: status.isCurrent ? status.version : '' });
  if (status.isCurrent && !link.unsaved.length)
    adoptClasses(status.classes.map(({ name }) => name));
  const wasTrained = run.status?.trained;
  run.status = status;
  if (status.listing !== run.listing) await listPhotos(false);
  if (wasTrained === false && status.trained) whenTrained();
}

function adoptClasses(names) {
  if (!run.status) classes.pen = null;
  classes.names = names;
  if (!names.includes(classes.pen)) classes.pen = names[0] ?? null;
  if (!names.includes(classes.alone)) classes.alone = null;
}

function refresh() {
  synced.again = true;
  synced.wake();
}

async function keepInSync() {
  for (;;) {
    synced.again = false;
    try {
      await sync();
      if (!link.unsaved.length) link.trouble = null;
    } catch (error) {
      link.trouble = error.message;
    }
    changed();
    if (synced.again && !link.trouble) continue;
    const isBusy = run.status?.activity && !run.status.training && !link.trouble;
    await new Promise((resolve) => {
      synced.wake = resolve;
      setTimeout(resolve, isBusy ? BUSY_MILLISECONDS : IDLE_MILLISECONDS);
    });
  }
}
