// Boxes on a canvas. A box's colour tells its class, and its line who stands for it.

const cssVariables = getComputedStyle(document.documentElement);
const themed = (name) => cssVariables.getPropertyValue(`--${name}`).trim();
const SOLID = { width: 1, fill: 0.1 };
const DASHED = { width: 0.85, dash: [6, 3] };
const STYLES = {
  left: { width: 0.6, dash: [2, 3], alpha: 0.75 },
  rejected: { width: 0.6, crossed: true, colour: themed('rejected') },
  kept: DASHED,
  suggested: DASHED,
  crowd: { width: 1, dash: [14, 3, 2, 3] },
  given: SOLID,
  drawn: SOLID,
  accepted: SOLID,
  vote: { width: 0.5 },
};
const TAG_HEIGHT = 16;

// Clears a canvas and gives it the screen's resolution, to be drawn on in CSS pixels.
function blank(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const pixels = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1])
    [canvas.width, canvas.height] = pixels;
  const context = canvas.getContext('2d');
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

// A view puts an image's point p at p * scale + (x, y). This one centres a region in a frame.
function viewOf([left, top, width, height], frameWidth, frameHeight, share = 1) {
  const scale =
    share * Math.min(frameWidth / Math.max(width, 1), frameHeight / Math.max(height, 1));
  const x = frameWidth / 2 - (left + width / 2) * scale;
  return { scale, x, y: frameHeight / 2 - (top + height / 2) * scale };
}

function placed([left, top, width, height], { scale, x, y }) {
  return [left * scale + x, top * scale + y, width * scale, height * scale];
}

const boxColour = (box) => box.colour ?? STYLES[box.state].colour ?? colourOf(box.class);

function drawBoxes(context, boxes, view, lineWidth) {
  const byState = Map.groupBy(boxes, (box) => box.state);
  for (const [state, style] of Object.entries(STYLES)) {
    for (const [colour, alike] of Map.groupBy(byState.get(state) ?? [], boxColour)) {
      const rectangles = alike.map((box) => placed(box.bbox, view));
      drawRectangles(context, rectangles, colour, style, lineWidth * style.width);
    }
  }
  context.setLineDash([]);
  context.globalAlpha = 1;
}

// One by one, which browsers do far faster than one path of them all.
function drawRectangles(
  context,
  rectangles,
  colour,
  { dash = [], alpha = 1, fill, crossed },
  width,
) {
  // A dark edge keeps the line visible on a background of its own colour.
  Object.assign(context, { strokeStyle: '#000', globalAlpha: 0.4 * alpha, lineWidth: width + 1.5 });
  context.setLineDash([]);
  for (const rectangle of rectangles) context.strokeRect(...rectangle);
  Object.assign(context, { fillStyle: colour, globalAlpha: fill ?? 0 });
  if (fill) for (const rectangle of rectangles) context.fillRect(...rectangle);
  Object.assign(context, { strokeStyle: colour, globalAlpha: alpha, lineWidth: width });
  context.setLineDash(dash);
  context.beginPath();
  for (const [x, y, w, h] of rectangles) {
    context.strokeRect(x, y, w, h);
    if (!crossed) continue;
    context.moveTo(x, y + h);
    context.lineTo(x + w, y);
  }
  context.stroke();
}

const TAG_FONT = '600 11px system-ui, sans-serif';

// Where a box's tag goes: above it, unless that is out of sight.
function tagPlace(context, text, box, view) {
  const [x, top, width, height] = placed(box.bbox, view);
  const y = top + height > TAG_HEIGHT ? Math.max(top, TAG_HEIGHT) : top;
  context.font = TAG_FONT;
  const left = x + width > 0 ? Math.max(x - 1, 0) : x;
  return [left, y - TAG_HEIGHT, context.measureText(text).width + 8, TAG_HEIGHT];
}

// People's boxes have a filled tag.
function drawTag(context, text, box, [x, y, width, height]) {
  const colours = [boxColour(box), '#0b0e12e0'];
  if (FOUND.includes(box.state) || box.state === 'rejected') colours.reverse();
  context.fillStyle = colours[0];
  context.fillRect(x, y, width, height);
  context.font = TAG_FONT;
  context.fillStyle = colours[1];
  context.fillText(text, x + 4, y + 12);
}

// Darkens all but a rectangle.
function drawSpotlight(context, rectangle, darkness) {
  const around = new Path2D();
  around.rect(0, 0, context.canvas.clientWidth, context.canvas.clientHeight);
  around.rect(...rectangle);
  context.fillStyle = `rgb(0 0 0 / ${darkness})`;
  context.fill(around, 'evenodd');
}

// A box with some of what is around it.
function drawCrop(canvas, image, picture, box) {
  const { context, width, height } = blank(canvas);
  const view = viewOf(box.bbox, width, height, 0.68);
  context.imageSmoothingQuality = 'high';
  if (picture?.naturalWidth) context.drawImage(picture, ...placed([0, 0, ...image.size], view));
  drawSpotlight(context, placed(box.bbox, view), 0.25);
  context.strokeStyle = colourOf(box.class);
  context.lineWidth = 1.5;
  context.strokeRect(...placed(box.bbox, view));
}
