// What a person says, in steps that can be undone and redone. Either is one more event.

import { changed } from './dom.js';
import { newId, undoing } from './events.js';
import { host } from './host.js';

// Each place has a history of its own, so that no step is taken back out of sight.
const histories = new Map();

function here() {
  if (!histories.has(host.place())) histories.set(host.place(), { past: [], future: [] });
  return histories.get(host.place());
}

// Returns the gesture that the events share, if there are any.
function send(events) {
  const gesture = events.length ? newId() : null;
  if (gesture) host.send(events.map((event) => ({ ...event, gesture, time: Date.now() / 1000 })));
  changed();
  return gesture;
}

const undoOf = (gesture) => (gesture ? [undoing(gesture)] : []);

// `show` is called after an undo or a redo of the step, with whether it is undone now.
export function say(events, show = () => {}) {
  const history = here();
  const step = { gesture: send(events), show };
  history.past.push(step);
  history.future = [];
  return step;
}

function travel(from, to, undoes) {
  const step = from.pop();
  if (!step) return;
  to.push(step);
  step.undo = send(undoOf(undoes ? step.gesture : step.undo));
  step.show(undoes);
}

export const undo = () => travel(here().past, here().future, true);
export const redo = () => travel(here().future, here().past, false);
export const canUndo = () => here().past.length > 0;
export const canRedo = () => here().future.length > 0;

// The events that take back a step which need not be the last.
export const takingBack = (step) => undoOf(step.gesture);
