// A small picture of an image, with its boxes.

const CARD_PIXELS = 480;
const imageOfCard = new WeakMap();
const drawnOnCard = new WeakMap();

function makeCard(image) {
  const src = store.pictureUrl(image, CARD_PIXELS);
  const card = element(
    'button',
    { className: 'card', title: image.name, onclick: () => store.open(image) },
    element(
      'span',
      { className: 'frame' },
      src
        ? element('img', {
            loading: 'lazy',
            alt: '',
            src,
            onerror: ({ target }) => target.remove(),
          })
        : '',
      element('canvas', { width: 0 }),
    ),
    element('span', { className: 'name' }, image.name),
    element('span', { className: 'counts' }),
  );
  imageOfCard.set(card, image);
  return card;
}

function drawCard(card) {
  const [image, canvas] = [imageOfCard.get(card), card.querySelector('canvas')];
  if (!image.size) return;
  const content = [boxesOf(image), classes.alone, canvas.clientWidth];
  if (canvas.width && drawnOnCard.get(card)?.every((part, i) => part === content[i])) return;
  drawnOnCard.set(card, content);

  const boxes = shownBoxes(image);
  const { context, width, height } = blank(canvas);
  const view = viewOf([0, 0, ...image.size], width, height);
  context.fillStyle = themed('sheet');
  if (!card.querySelector('img')) context.fillRect(...placed([0, 0, ...image.size], view));
  drawBoxes(context, boxes, view, width > 200 ? 1.5 : 1);
  const kinds = [
    ['people', BY_PEOPLE, 'by people'],
    ['kept', OFFERED, 'by the model'],
  ];
  const counts = kinds.flatMap(([className, states, title]) => {
    const count = boxes.filter((box) => states.includes(box.state)).length;
    return count ? element('span', { className, title }, counted(count)) : [];
  });
  const mark = isComplete(image) ? element('b', { title: 'Nothing is missing here' }, '✓') : '';
  card.querySelector('.counts').replaceChildren(mark, ...counts);
}
