// The run, and its boxes, which are fetched as they are needed.
// The scripts in this folder are joined into one module, in the order that report.html gives.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($('data').textContent);
const images = data.images.map((image, position) => ({ ...image, position, rows: null }));

// Whatever changes what is shown calls changed(), and each part of the page draws itself again.
const listeners = [];
const onChange = (listener) => listeners.push(listener);
const changed = () => listeners.forEach((listener) => listener());

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (number) => number.toLocaleString('en');
const fileUrl = (name) => `${data.folder}/${name}`;

// Text goes in as text nodes, so that names are never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const requested = new Set();

function requestBoxes(image) {
  const chunk = Math.floor(image.position / data.imagesPerChunk);
  if (requested.has(chunk)) return;
  requested.add(chunk);
  const onerror = () => {
    $('more').textContent = `Boxes are missing: keep the folder "${data.folder}" beside this page.`;
  };
  document.head.append(element('script', { src: fileUrl(data.chunks[chunk]), onerror }));
}

window.receiveBoxes = (chunk, tables) => {
  tables.forEach((table, i) => {
    images[chunk * data.imagesPerChunk + i].rows = table.map(
      ([x, y, width, height, score, label, kind, voter]) => ({
        bbox: [x, y, width, height],
        class: data.classes[label],
        kind: data.kinds[kind],
        voter: data.voters[voter],
        label,
        score,
      }),
    );
  });
  changed();
};
