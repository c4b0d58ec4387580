// The class filter, the slider over its histogram, and the state of the review.

function drawHistogram() {
  const { context, width, height } = blank($('histogram'));
  const names = classesInFocus();
  const bars = Array.from({ length: STEPS + 1 }, (_, step) => {
    const count = (some) => sum(some.map((name) => histogramOf(name)[step]));
    const reached = names.filter((name) => (step + 0.5) / STEPS >= thresholdOf(name));
    return { all: count(names), kept: count(reached) };
  });
  // Most candidates have the lowest scores, and on a linear scale would hide the rest.
  const tallest = Math.log1p(Math.max(1, ...bars.map((bar) => bar.all)));
  const barWidth = width / STEPS;
  bars.forEach(({ all, kept }, step) => {
    const tall = (Math.log1p(all) / tallest) * height;
    for (const [name, part] of [
      ['line-strong', tall],
      ['accent', (tall * kept) / (all || 1)],
    ]) {
      context.fillStyle = themed(name);
      context.fillRect(Math.min(step, STEPS - 1) * barWidth, height - part, barWidth - 1, part);
    }
  });
}

const isUntouched = () => classesInFocus().every((name) => tried.get(name) === null);

function thresholdText() {
  if (isUntouched() && !data.thresholds) return 'by the method';
  if (new Set(classesInFocus().map(thresholdOf)).size > 1) return 'thresholds by class';
  return `threshold ${sliderValue().toFixed(2)}`;
}

function showReview() {
  const decided = images.filter((image) => image.verdicts.size);
  const accepted = decided
    .flatMap((image) => [...image.verdicts.values()])
    .filter((box) => box.verdict === 'accepted');
  // A box that was only moved or renamed counts once, as accepted.
  const rejected = decided.flatMap(boxesOf).filter((box) => box.state === 'rejected');
  const complete = images.filter((image) => isComplete(image));
  const parts = Object.entries({ accepted, rejected, complete });
  $('decided').textContent = parts
    .map(([word, some]) => `${counted(some.length)} ${word}`)
    .join(' · ');
  const kept = memory.works ? 'Not saved yet' : 'Not saved, and lost if you close this page';
  $('saved').textContent = memory.unsaved
    ? kept
    : memory.steps.size
      ? 'Saved as review.json'
      : 'Nothing new to save';
  $('saved').classList.toggle('warning', memory.unsaved);
}

onChange(() => {
  fillWithClasses($('class-filter'), classes.alone ?? '', 'All classes');
  $('threshold').value = sliderValue();
  $('threshold-value').textContent = thresholdText();
  $('kept-count').textContent = counted(sum(classesInFocus().map(keptCount)));
  $('reset').disabled = isUntouched();
  drawHistogram();
  showReview();
});

$('threshold').oninput = ({ target }) => tryThreshold(target.valueAsNumber);
$('threshold').onchange = ({ target }) => keepThreshold(target.valueAsNumber);
$('threshold').onpointerup = () => stage.focus();
$('reset').onclick = () => keepThreshold(null);
$('class-filter').onchange = ({ target }) => {
  showAlone(target.value || null);
  target.blur();
};
PAGE_KEYS['['] = () => keepThreshold(sliderValue() - 1 / STEPS);
PAGE_KEYS[']'] = () => keepThreshold(sliderValue() + 1 / STEPS);
