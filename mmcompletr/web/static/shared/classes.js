// The classes: their colours, the one that new boxes get, and the one that is shown alone.

import { $, changed, element, fill, themed } from './dom.js';
import { naming } from './events.js';
import { say } from './steps.js';

const PALETTE = themed('palette').split(' ');
const GOLDEN_ANGLE = 137.5;
// Each of `all` has an `id`, a `name` and perhaps a `threshold`. `pen` and `alone` are ids.
export const classes = { all: [], byId: new Map(), pen: null, alone: null };
let [known, pending] = [[], []];

export function setClasses(all) {
  known = all;
  const isNew = ({ id, name }) => !known.some((each) => each.id === id || each.name === name);
  classes.all = [...known, ...pending.filter(isNew)];
  classes.byId = new Map(classes.all.map((each) => [each.id, each]));
  if (!classes.byId.has(classes.pen)) classes.pen = classes.all[0]?.id ?? null;
  if (!classes.byId.has(classes.alone)) classes.alone = null;
  changed();
}

export function setPendingClasses(events) {
  pending = events.map(({ class: id, name }) => ({ id, name }));
  setClasses(known);
}

export const labelOf = (id) => classes.all.indexOf(classes.byId.get(id));
export const nameOf = (id) => classes.byId.get(id)?.name ?? id;
export const nthColour = (n) => PALETTE[n] ?? `hsl(${(n * GOLDEN_ANGLE) % 360} 90% 70%)`;
export const colourOf = (id) => nthColour(labelOf(id));
export const swatch = (colour) =>
  element('i', { className: 'swatch', style: `--colour: ${colour}` });

export function showAlone(id) {
  classes.alone = id;
  classes.pen = id ?? classes.pen;
  changed();
}

// Resolves to the name, or to null if none was given. The spelling of a known class wins.
export function askName(title, value = '') {
  $('namer-title').textContent = title;
  $('namer-name').value = value;
  $('namer').showModal();
  $('namer-name').select();
  return new Promise((resolve) => {
    // Not when the dialog says that it has closed, which may be after the next key.
    $('namer').onsubmit = (event) => {
      event.preventDefault();
      $('namer').close();
      const typed = $('namer-name').value.trim().replace(/\s+/g, ' ');
      const alike = ({ name }) => name !== value && name.toLowerCase() === typed.toLowerCase();
      resolve(typed ? (classes.all.find(alike)?.name ?? typed) : null);
    };
    $('namer').onclose = () => $('namer').open || resolve(null);
  });
}

// Resolves to its id, or to null.
export async function addClass(title) {
  const name = await askName(title);
  const find = () => classes.all.find((each) => each.name === name);
  if (name !== null && !find()) say([naming(name)]);
  changed();
  return find()?.id ?? null;
}

// Beside the classes it offers no class, under the title `other`.
export function fillWithClasses(select, value, other = 'New class…') {
  const named = classes.all.map(({ id, name }) => [name, id]);
  fill(select, named, () => [...named, [other, '']].map((option) => new Option(...option)));
  if (select.value !== value) select.value = value;
}

export const classChosenIn = async (select) => select.value || addClass('Name the new class');

$('namer-cancel').onclick = () => $('namer').close();
