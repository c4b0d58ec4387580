// Boxes on a canvas. Beside its colour, each state has a shape, for those who see colours less.

const palette = getComputedStyle(document.documentElement);
const colour = (name) => palette.getPropertyValue(`--${name}`).trim();
const STYLES = {
  vote: { colour: colour('drawn'), width: 0.5 },
  left: { colour: colour('left'), width: 0.7, round: true, dash: [4, 3] },
  crowd: { colour: colour('drawn'), width: 1, dash: [10, 5] },
  drawn: { colour: colour('drawn'), width: 1.2 },
  given: { colour: colour('given'), width: 1.2 },
  kept: { colour: colour('kept'), width: 1, round: true },
  accepted: { colour: colour('accepted'), width: 1.5 },
  rejected: { colour: colour('rejected'), width: 1, crossed: true },
};

// Clears a canvas and gives it the screen's resolution, to be drawn on in CSS pixels.
function blank(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

// A view puts an image's point p at p * scale + (x, y). This one centres a region in a frame.
function viewOf([left, top, width, height], frameWidth, frameHeight, share = 1) {
  const scale = share * Math.min(frameWidth / Math.max(width, 1), frameHeight / Math.max(height, 1));
  const x = frameWidth / 2 - (left + width / 2) * scale;
  return { scale, x, y: frameHeight / 2 - (top + height / 2) * scale };
}

function placed([left, top, width, height], { scale, x, y }) {
  return [left * scale + x, top * scale + y, width * scale, height * scale];
}

// Without a picture, a plain sheet shows where the image is.
function drawPicture(context, image, picture, view) {
  const sheet = placed([0, 0, ...image.size], view);
  context.fillStyle = colour('sheet');
  context.imageSmoothingQuality = 'high';
  if (picture?.naturalWidth) context.drawImage(picture, ...sheet);
  else context.fillRect(...sheet);
}

function drawBoxes(context, boxes, view, lineWidth) {
  for (const [state, style] of Object.entries(STYLES)) {
    const path = new Path2D();
    for (const box of boxes.filter((each) => each.state === state)) {
      const [x, y, width, height] = placed(box.bbox, view);
      path.roundRect(x, y, width, height, style.round ? Math.min(width / 5, height / 5, 8) : 0);
      if (style.crossed) {
        path.moveTo(x, y + height);
        path.lineTo(x + width, y);
      }
    }
    context.setLineDash(style.dash ?? []);
    // A dark edge keeps the line visible on a background of its own colour.
    for (const [stroke, more] of [['#0006', 1.2], [style.colour, 0]]) {
      context.strokeStyle = stroke;
      context.lineWidth = lineWidth * style.width + more;
      context.stroke(path);
    }
  }
  context.setLineDash([]);
}

function drawTag(context, text, box, view) {
  const [x, top, , height] = placed(box.bbox, view);
  const y = top + height > 18 ? Math.max(top, 18) : top;
  context.font = '600 11px system-ui, sans-serif';
  context.fillStyle = STYLES[box.state].colour;
  context.beginPath();
  context.roundRect(x, y - 17, context.measureText(text).width + 8, 15, 3);
  context.fill();
  context.fillStyle = '#000';
  context.fillText(text, x + 4, y - 5.5);
}
