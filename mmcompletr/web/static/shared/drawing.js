// Boxes on a canvas. A box's colour tells its class, and its line who stands for it.

import { BY_PEOPLE } from './boxes.js';
import { colourOf } from './classes.js';
import { themed } from './dom.js';
import { placed, viewOf } from './geometry.js';

const FAINT = { width: 0.6, dash: [2, 3], alpha: 0.75 };
const DASHED = { width: 0.85, dash: [6, 3] };
const SOLID = { width: 1, fill: 0.1 };
// From the bottom up. A vote is one annotator's box behind a fused one.
const STYLES = {
  far: FAINT,
  candidate: FAINT,
  rejected: { width: 0.6, crossed: true, colour: themed('rejected') },
  added: DASHED,
  suggested: DASHED,
  crowd: { width: 1, dash: [14, 3, 2, 3] },
  given: SOLID,
  drawn: SOLID,
  accepted: SOLID,
  vote: { width: 0.5 },
};
// An outline takes over its box's line, or a dense scene would be all lines.
const AROUND_OUTLINE = { alpha: 0.3 };
const OUTLINE_FILL = 0.14;
const TAG_HEIGHT = 16;
const TAG_FONT = '600 11px system-ui, sans-serif';

// Clears a canvas and gives it the screen's resolution, to be drawn on in CSS pixels.
export function blank(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const pixels = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1])
    [canvas.width, canvas.height] = pixels;
  const context = canvas.getContext('2d');
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

const boxColour = (box) => box.colour ?? STYLES[box.state].colour ?? colourOf(box.class);

export function drawBoxes(context, boxes, view, lineWidth) {
  const byState = Map.groupBy(boxes, (box) =>
    box.crowd && box.state !== 'rejected' ? 'crowd' : box.state,
  );
  context.save();
  for (const [state, style] of Object.entries(STYLES)) {
    for (const [colour, alike] of Map.groupBy(byState.get(state) ?? [], boxColour)) {
      const isOutlined = (box) => box.outline && style !== FAINT && !style.crossed;
      const [outlined, width] = [alike.filter(isOutlined), lineWidth * style.width];
      Object.assign(context, { fillStyle: colour, strokeStyle: colour });
      drawOutlines(context, outlined, view, style, width);
      drawRectangles(context, outlined, view, AROUND_OUTLINE, width / 2);
      drawRectangles(
        context,
        alike.filter((box) => !isOutlined(box)),
        view,
        style,
        width,
      );
    }
  }
  context.restore();
}

// An outline is a list of polygons, each a flat list of x and y, as in COCO.
function drawOutlines(context, boxes, { scale, x, y }, { dash = [] }, lineWidth) {
  context.lineWidth = lineWidth;
  context.setLineDash(dash);
  for (const { outline } of boxes) {
    const path = new Path2D();
    for (const points of outline) {
      for (let i = 0; i < points.length; i += 2)
        path[i ? 'lineTo' : 'moveTo'](points[i] * scale + x, points[i + 1] * scale + y);
      path.closePath();
    }
    context.globalAlpha = OUTLINE_FILL;
    context.fill(path);
    context.globalAlpha = 1;
    context.stroke(path);
  }
}

// One by one, which browsers do far faster than one path of them all.
function drawRectangles(context, boxes, view, { dash = [], alpha = 1, fill, crossed }, width) {
  const rectangles = boxes.map((box) => placed(box.bbox, view));
  // A dark edge keeps the line visible on a background of its own colour.
  Object.assign(context, { strokeStyle: '#000', globalAlpha: 0.4 * alpha, lineWidth: width + 1.5 });
  context.setLineDash([]);
  for (const rectangle of rectangles) context.strokeRect(...rectangle);
  context.globalAlpha = fill ?? 0;
  if (fill) for (const rectangle of rectangles) context.fillRect(...rectangle);
  Object.assign(context, { strokeStyle: context.fillStyle, globalAlpha: alpha, lineWidth: width });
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

// Where a box's tag goes: above it, unless that is out of sight.
export function tagPlace(context, text, box, view) {
  const [x, top, width, height] = placed(box.bbox, view);
  const y = top + height > TAG_HEIGHT ? Math.max(top, TAG_HEIGHT) : top;
  context.font = TAG_FONT;
  const left = x + width > 0 ? Math.max(x - 1, 0) : x;
  return [left, y - TAG_HEIGHT, context.measureText(text).width + 8, TAG_HEIGHT];
}

// People's boxes have a filled tag.
export function drawTag(context, text, box, [x, y, width, height]) {
  const colours = ['#0b0e12e0', boxColour(box)];
  if ([...BY_PEOPLE, 'vote'].includes(box.state)) colours.reverse();
  context.fillStyle = colours[0];
  context.fillRect(x, y, width, height);
  context.font = TAG_FONT;
  context.fillStyle = colours[1];
  context.fillText(text, x + 4, y + 12);
}

// Darkens all but a rectangle.
export function drawSpotlight(context, rectangle, darkness) {
  const around = new Path2D();
  around.rect(0, 0, context.canvas.clientWidth, context.canvas.clientHeight);
  around.rect(...rectangle);
  context.fillStyle = `rgb(0 0 0 / ${darkness})`;
  context.fill(around, 'evenodd');
}

// A box with some of what is around it.
export function drawCrop(canvas, photo, picture, box) {
  const { context, width, height } = blank(canvas);
  const view = viewOf(box.bbox, width, height, 0.68);
  context.imageSmoothingQuality = 'high';
  if (picture?.naturalWidth) context.drawImage(picture, ...placed([0, 0, ...photo.size], view));
  drawSpotlight(context, placed(box.bbox, view), 0.25);
  context.strokeStyle = colourOf(box.class);
  context.lineWidth = 1.5;
  context.strokeRect(...placed(box.bbox, view));
}
