// The run, whose boxes are fetched as they are needed, and the edits, which the browser keeps.

const images = data.images.map((image, position) => newImage({ ...image, position }));
const imagesByName = new Map(images.map((image) => [image.name, image]));
const earlier = new Map(data.review.images.map((entry) => [entry.file_name, entry]));
const fileUrl = (name) => `${data.folder}/${name}`;

const store = {
  stateOf: stateAtThreshold,
  thresholdOf: (box) => thresholdOf(box.class),
  load: loadBoxes,
  save: (entries) => remember({ entries }),
  keepClass: (name) => remember({ class: name }),
  pictureUrl: ({ pictures }, pixels) =>
    pictures && fileUrl(pictures.at(pixels <= CARD_PIXELS && !$('viewer').open ? -1 : 0)),
  positionText: (image) =>
    listed.includes(image)
      ? `${counted(listed.indexOf(image) + 1)} of ${counted(listed.length)}`
      : '',
  neighbour,
  open: openViewer,
  leave: closeViewer,
  reloadGrid: loadGrid,
};

// By chunk, a promise that it has arrived, with what settles it.
const arrivals = new Map();

function loadBoxes(image) {
  const chunk = Math.floor(image.position / data.imagesPerChunk);
  if (!arrivals.has(chunk)) {
    arrivals.set(chunk, Promise.withResolvers());
    const onerror = () =>
      toast(`Boxes are missing: keep the folder "${data.folder}" beside this page.`);
    document.head.append(element('script', { src: fileUrl(data.chunks[chunk]), onerror }));
  }
  return arrivals.get(chunk).promise;
}

function rowsOf(image, table) {
  const rows = table.map(([x, y, width, height, score, label, kind, voter]) => ({
    bbox: [x, y, width, height],
    class: data.classes[label],
    kind: data.kinds[kind],
    voter: data.voters[voter],
    score,
  }));
  // The run took an accepted box for a drawn one, and left out a rejected one.
  const decided = new Map(earlier.get(image.name)?.boxes.map((box) => [keyOf(box), box]));
  const own = rows.filter((row) => !GIVEN.includes(row.kind) || !decided.has(keyOf(row)));
  const listedKeys = new Set(own.map(keyOf));
  const gone = [...decided.values()].filter((box) => !listedKeys.has(keyOf(box)));
  return [
    ...own,
    ...gone.map(({ class: name, bbox, iscrowd }) => ({
      class: name,
      bbox,
      iscrowd,
      kind: 'earlier',
    })),
  ];
}

window.receiveBoxes = (chunk, tables) => {
  tables.forEach((table, i) => {
    const image = images[chunk * data.imagesPerChunk + i];
    setRows(image, rowsOf(image, table));
  });
  arrivals.get(chunk).resolve();
  changed();
};
