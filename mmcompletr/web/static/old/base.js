// What every script uses. A page joins these scripts and its own into one module, in the order that
// its template gives. Its own declare `store`, which knows where boxes come from and edits go.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($('data').textContent);

// Whatever changes what is shown calls changed(), and each part draws itself for the next frame.
const listeners = [];
const onChange = (listener) => listeners.push(listener);
let frame = null;

function changed() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    listeners.forEach((listener) => listener());
  });
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${Math.round(100 * share)}%`;

function counted(number, noun) {
  const ending = number === 1 ? '' : /[sx]$/.test(noun) ? 'es' : 's';
  return number.toLocaleString('en') + (noun ? ` ${noun}${ending}` : '');
}

// Text goes in as text nodes, so that names are never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Makes an element's children again only if `content` is new, so that no click or focus is lost.
const contents = new WeakMap();

function fill(parent, content, makeChildren) {
  const text = JSON.stringify(content);
  if (contents.get(parent) === text) return;
  contents.set(parent, text);
  parent.replaceChildren(...makeChildren());
}

const TOAST_MILLISECONDS = 6000;
let toastTimer = null;

function toast(text) {
  $('toast').textContent = text;
  $('toast').hidePopover();
  $('toast').showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $('toast').hidePopover(), TOAST_MILLISECONDS);
}

addEventListener('resize', changed);
