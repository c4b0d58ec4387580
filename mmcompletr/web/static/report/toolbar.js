// The class filter, the slider over its histogram, and the state of the review.

import { classes, fillWithClasses, showAlone } from '../shared/classes.js';
import { $, counted, data, onChange, sum, themed, toast } from '../shared/dom.js';
import { blank } from '../shared/drawing.js';
import { undoing } from '../shared/events.js';
import { PAGE_KEYS } from '../shared/keys.js';
import { stage } from '../shared/stage.js';
import { say } from '../shared/steps.js';
import { memory } from './memory.js';
import {
  STEPS,
  addedCount,
  classesInFocus,
  keepThreshold,
  sliderValue,
  thresholdOf,
  triedFor,
  tryThreshold,
} from './thresholds.js';

const CHANGES = {
  draw: 'drawn',
  accept: 'accepted',
  move: 'changed',
  relabel: 'changed',
  reject: 'deleted',
  withdraw: 'restored',
};

function drawHistogram() {
  const { context, width, height } = blank($('histogram'));
  const inFocus = classesInFocus();
  const bars = Array.from({ length: STEPS + 1 }, (_, step) => {
    const count = (some) => sum(some.map(({ histogram }) => histogram[step]));
    const reached = inFocus.filter(({ id }) => (step + 0.5) / STEPS >= thresholdOf(id));
    return { all: count(inFocus), kept: count(reached) };
  });
  // Most candidates have the lowest scores, and on a linear scale would hide the rest.
  const tallest = Math.log1p(Math.max(1, ...bars.map((bar) => bar.all)));
  const barWidth = width / STEPS;
  bars.forEach(({ all, kept }, step) => {
    const tall = (Math.log1p(all) / tallest) * height;
    const parts = { 'line-strong': tall, accent: (tall * kept) / (all || 1) };
    for (const [colour, part] of Object.entries(parts)) {
      context.fillStyle = themed(colour);
      context.fillRect(Math.min(step, STEPS - 1) * barWidth, height - part, barWidth - 1, part);
    }
  });
}

const isUntouched = () => classesInFocus().every(({ id }) => triedFor(id) === null);

function thresholdText() {
  if (isUntouched() && data.foundAreLabels) return 'by the method';
  const values = classesInFocus().map(({ id }) => thresholdOf(id));
  const [low, high] = [Math.min, Math.max].map((end) => end(...values).toFixed(2));
  if (!values.length) return '';
  return low === high ? `threshold ${low}` : `thresholds ${low} to ${high}`;
}

// Each box counts once, by the last that was said of it.
function changesText() {
  const { changes } = memory;
  const onBoxes = Map.groupBy(
    changes.filter(({ box }) => box),
    ({ photo, box }) => `${box} ${photo}`,
  );
  const words = [...onBoxes.values()].map(([first, ...later]) => {
    const last = later.at(-1) ?? first;
    return CHANGES[(first.type === 'draw' && last.type !== 'reject' ? first : last).type];
  });
  const marks = changes.filter(({ type }) => type === 'complete');
  const complete = new Map(marks.map((each) => [`${each.class} ${each.photo}`, each.value]));
  words.push(...[...complete.values()].filter(Boolean).map(() => 'complete'));
  const parts = [...Map.groupBy(words, (word) => word)];
  const text = parts.map(([word, some]) => `${counted(some.length)} ${word}`).join(' · ');
  return text || (changes.length ? 'Changed' : 'No changes');
}

function savedText() {
  if (memory.saved) return memory.changes.length ? 'Saved, not applied yet' : 'Nothing new to save';
  return memory.works ? 'Not saved yet' : 'Lost unless you save';
}

onChange(() => {
  fillWithClasses($('class-filter'), classes.alone ?? '', 'All classes');
  $('threshold').value = sliderValue();
  $('threshold-value').textContent = thresholdText();
  $('kept-count').textContent = counted(sum(classesInFocus().map(addedCount)));
  $('reset').disabled = isUntouched();
  $('decided').textContent = $('decided').title = changesText();
  $('saved').textContent = savedText();
  $('saved').classList.toggle('warning', !memory.saved);
  $('discard').disabled = !memory.changes.length;
  drawHistogram();
});

// It stays at the top, so whatever is scrolled to has to leave room for it.
new ResizeObserver(([{ target }]) =>
  document.body.style.setProperty('--toolbar-height', `${target.offsetHeight}px`),
).observe($('toolbar-home'));

$('threshold').oninput = ({ target }) => tryThreshold(target.valueAsNumber);
$('threshold').onchange = ({ target }) => keepThreshold(target.valueAsNumber);
$('threshold').onpointerup = () => stage.focus();
$('reset').onclick = () => keepThreshold(null);
$('class-filter').onchange = ({ target }) => {
  showAlone(target.value || null);
  target.blur();
};
$('discard').onclick = () => {
  say(memory.changes.map(({ id }) => undoing(id)));
  toast('All changes on this page are taken back. Z brings them back.');
};
PAGE_KEYS['['] = () => keepThreshold(sliderValue() - 1 / STEPS);
PAGE_KEYS[']'] = () => keepThreshold(sliderValue() + 1 / STEPS);
