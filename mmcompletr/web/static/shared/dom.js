// What every module uses: the page's data, its elements, and when to draw them.

export const $ = (id) => document.getElementById(id);
export const data = JSON.parse($('data').textContent);
const cssVariables = getComputedStyle(document.documentElement);
export const themed = (name) => cssVariables.getPropertyValue(`--${name}`).trim();

// Whatever changes what is shown calls changed(), and each part draws itself for the next frame.
const listeners = [];
export const onChange = (listener) => listeners.push(listener);
let frame = null;

export function changed() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    listeners.forEach((listener) => listener());
  });
}

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const percent = (share) => `${Math.round(100 * share)}%`;

export function counted(number, noun) {
  const ending = number === 1 ? '' : /[sx]$/.test(noun) ? 'es' : 's';
  return number.toLocaleString('en') + (noun ? ` ${noun}${ending}` : '');
}

// Text goes in as text nodes, so that names are never read as markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Makes an element's children again only if `content` is new, so that no click or focus is lost.
const contents = new WeakMap();

export function fill(parent, content, makeChildren) {
  const text = JSON.stringify(content);
  if (contents.get(parent) === text) return;
  contents.set(parent, text);
  parent.replaceChildren(...makeChildren());
}

const TOAST_MILLISECONDS = 6000;
let toastTimer = null;

export function toast(text) {
  $('toast').textContent = text;
  $('toast').hidePopover();
  $('toast').showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $('toast').hidePopover(), TOAST_MILLISECONDS);
}

addEventListener('resize', changed);
