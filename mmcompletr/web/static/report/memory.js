// The steps that were made on this page, until a report comes that has them in it. Each has a key
// of its own in the browser's storage, so that two tabs add to one log.

import { setPending } from '../shared/boxes.js';
import { data } from '../shared/dom.js';
import { inForce, newId } from '../shared/events.js';
import { loadBoxes, photosByName } from './run.js';

// By the page's address, as all pages from a disk share one storage and a run may have been copied.
const PREFIX = `mmcompletr:${location.pathname}:`;
const applied = new Set(data.applied);
const steps = new Map();
let clock = 0;
// `events` are all that are pending, and `changes` those of them that hold.
export const memory = { events: [], changes: [], saved: false, works: true };

// A browser may forbid storage, or run out of it. Then the page warns before it is closed.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    memory.works = false;
  }
}

// A step has `events`. One without says that all before it were saved.
export function remember(events) {
  clock = Math.max(clock + 1, Date.now());
  const key = `${PREFIX}${clock}:${newId()}`;
  steps.set(key, events);
  withStorage((storage) => storage.setItem(key, JSON.stringify(events)));
  replay();
}

// Another run may have been written here since.
function isOfThisRun({ photo: name, digest }) {
  const photo = photosByName.get(name);
  return name === undefined || (photo && (!digest || !photo.digest || digest === photo.digest));
}

function replay() {
  const log = [...steps.keys()].sort().map((key) => steps.get(key));
  const inFile = log.slice(0, log.findLastIndex((step) => !step.length) + 1);
  const idsOf = (events) => String(inForce(events).map(({ id }) => id));
  memory.events = log.flat().filter(isOfThisRun);
  memory.changes = inForce(memory.events);
  memory.saved = idsOf(memory.events) === idsOf(inFile.flat().filter(isOfThisRun));
  for (const { photo } of memory.changes) if (photo) loadBoxes(photosByName.get(photo));
  setPending(memory.events);
}

export function recall() {
  withStorage((storage) => {
    for (const key of Object.keys(storage).filter((key) => key.startsWith(PREFIX))) {
      const events = steps.get(key) ?? JSON.parse(storage.getItem(key));
      clock = Math.max(clock, parseInt(key.slice(PREFIX.length)));
      if (applied.has(events[0]?.gesture)) storage.removeItem(key);
      else steps.set(key, events);
    }
  });
  replay();
}

addEventListener('storage', ({ key }) => key?.startsWith(PREFIX) && recall());
addEventListener('beforeunload', (event) => {
  if (!memory.saved && !memory.works) event.preventDefault();
});
