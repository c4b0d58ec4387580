// The large picture with its boxes, and the part of it that is in view.

const stage = $('stage');
// A tag needs this many pixels of its box's width, or tags would bury a crowded image.
const TAGGED_WIDTH = 26;
const MAX_TAGS = 150;
// A box is large enough to judge from this many pixels.
const JUDGED_SIDE = 48;
const MAX_SCALE = 40;
const MARGIN = 60;
const HANDLE = 8;
const scene = {
  image: null,
  // Until someone zooms, the view is null and follows `home`: a box, and its share of the stage.
  view: null,
  home: null,
  // Keys of boxes.
  selected: null,
  hovered: null,
  // The box that is being drawn, moved or resized, which stands in for the one with its key.
  draft: null,
  hidden: false,
  // Functions of a context and a view, with which a page draws more.
  overlays: [],
};

function showImage(image, home = null) {
  // Every control of the editor acts on an image, so none works before the first.
  $('editor').inert = false;
  if (image !== scene.image) {
    Object.assign(scene, { image, view: null, home, selected: null, hovered: null });
    cancelGesture();
    $('picture').removeAttribute('src');
    store.load(image);
  }
  changed();
}

function visibleBoxes() {
  if (!scene.image?.rows) return [];
  const more = [$('show-left').checked && 'left', $('show-rejected').checked && 'rejected'];
  return shownBoxes(scene.image, ...more);
}

// It may be a near miss or rejected while those are hidden, and is then shown all the same.
function selectedBox() {
  if (!scene.image?.rows || scene.selected === null) return undefined;
  return shownBoxes(scene.image, 'left', 'far', 'rejected').find(
    (box) => box.key === scene.selected,
  );
}

const fitted = (bbox, share) => viewOf(bbox, stage.clientWidth, stage.clientHeight, share);
const wholeImage = () => fitted([0, 0, ...scene.image.size], 0.97);

function currentView() {
  const home = scene.home && fitted(...scene.home);
  return scene.view ?? (home?.scale > wholeImage().scale ? held(home) : wholeImage());
}

// The image cannot be pushed out of the frame: it fills it, but for a margin, or is centred.
function held({ scale, x, y }) {
  const along = (offset, side, frame) => {
    const room = frame - side * scale;
    return room > 2 * MARGIN ? room / 2 : clamp(offset, room - MARGIN, MARGIN);
  };
  const [width, height] = scene.image.size;
  return { scale, x: along(x, width, stage.clientWidth), y: along(y, height, stage.clientHeight) };
}

function setView(view) {
  scene.view = view && held(view);
  changed();
}

function zoomed({ scale, x, y }, factor, [atX, atY]) {
  const least = wholeImage().scale;
  const by = clamp(scale * factor, least, Math.max(least, MAX_SCALE)) / scale;
  return { scale: scale * by, x: atX - (atX - x) * by, y: atY - (atY - y) * by };
}

const stageCentre = () => [stage.clientWidth / 2, stage.clientHeight / 2];
const zoomBy = (factor, at = stageCentre()) => setView(zoomed(currentView(), factor, at));

// Moves only if the box is too small to judge, or not wholly in sight.
function bringIntoView(box) {
  const [x, y, width, height] = placed(box.bbox, currentView());
  const inSight =
    Math.min(x, y) >= 0 && x + width <= stage.clientWidth && y + height <= stage.clientHeight;
  if (inSight && Math.max(width, height) >= JUDGED_SIDE) return;
  const view = fitted(box.bbox, 0.16);
  setView(view.scale > wholeImage().scale ? view : null);
}

// A sharper picture takes the place of one that is shown only once it has arrived.
function showPicture(view) {
  const { image } = scene;
  const [left, top, width, height] = placed([0, 0, ...image.size], view).map((n) => `${n}px`);
  Object.assign($('sheet').style, { left, top, width, height });
  const wanted = store.pictureUrl(image, Math.max(...image.size) * view.scale * devicePixelRatio);
  const picture = $('picture');
  if (!wanted) return;
  if (!picture.getAttribute('src')) {
    Object.assign(picture, { src: wanted, onload: changed, wanted });
  } else if (
    wanted !== picture.wanted &&
    picture.naturalWidth < parseFloat(width) * devicePixelRatio
  ) {
    picture.wanted = wanted;
    element('img', { src: wanted, onload: () => scene.image === image && (picture.src = wanted) });
  }
}

// Those that get a tag: the `special` ones, and others from the largest down where there is room.
function drawTags(context, boxes, special, view) {
  const roomy = (box) => box.state !== 'left' && box.bbox[2] * view.scale >= TAGGED_WIDTH;
  const others = classes.names.length > 1 || boxes.length < 2 ? boxes.filter(roomy) : [];
  const taken = [];
  for (const box of [...special, ...others.sort((a, b) => areaOf(b) - areaOf(a))]) {
    const isSpecial = special.includes(box);
    const text = box.class + (isSpecial && isOpen(box) ? ` ${box.score.toFixed(2)}` : '');
    const tag = { bbox: tagPlace(context, text, box, view) };
    if (taken.some((other) => overlap(tag, other) > 0)) continue;
    drawTag(context, text, box, tag.bbox);
    if (taken.push(tag) >= MAX_TAGS) return;
  }
}

// As shares of a box's width and height.
// prettier-ignore
const HANDLES = [[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0], [0.5, 1], [0, 0.5], [1, 0.5]];

function drawHandles(context, [x, y, width, height]) {
  Object.assign(context, { fillStyle: '#fff', strokeStyle: '#000', lineWidth: 1 });
  for (const [u, v] of HANDLES.slice(0, Math.min(width, height) > 5 * HANDLE ? 8 : 4)) {
    const square = [x + u * width - HANDLE / 2, y + v * height - HANDLE / 2, HANDLE, HANDLE];
    context.fillRect(...square);
    context.strokeRect(...square);
  }
}

function drawStage() {
  const { context, width, height } = blank($('overlay'));
  $('sheet').hidden = !scene.image?.size;
  if (!scene.image?.size) return;
  const view = currentView();
  showPicture(view);
  if (scene.hidden) return;

  const inSight = { bbox: [-view.x, -view.y, width, height].map((n) => n / view.scale) };
  const chosen = scene.draft ?? selectedBox();
  const boxes = visibleBoxes().filter(
    (box) => box.key !== chosen?.key && overlap(box, inSight) > 0,
  );
  const hovered = boxes.filter((box) => box.key === scene.hovered);
  if (chosen?.key) drawSpotlight(context, placed(chosen.bbox, view), 0.22);
  scene.overlays.forEach((draw) => draw(context, view));
  drawBoxes(context, boxes, view, 2);
  drawBoxes(context, hovered, view, 3.5);
  if (chosen) drawBoxes(context, [chosen], view, 3);
  drawTags(context, boxes, [...(chosen?.class ? [chosen] : []), ...hovered], view);
  if (chosen?.key) drawHandles(context, placed(chosen.bbox, view));
}

onChange(() => stage.checkVisibility() && drawStage());
new ResizeObserver(changed).observe(stage);
