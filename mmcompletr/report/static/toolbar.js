// The class filter, the slider over its histogram, and the state of the review.

function drawHistogram() {
  const { context, width, height } = blank($('histogram'));
  const labels = labelsInFocus();
  const bars = Array.from({ length: STEPS + 1 }, (_, step) => {
    const count = (some) => sum(some.map((label) => data.histograms[label][step]));
    const reached = labels.filter((label) => (step + 0.5) / STEPS >= thresholdOf(label));
    return { all: count(labels), kept: count(reached) };
  });
  // Most candidates have the lowest scores, and on a linear scale would hide the rest.
  const tallest = Math.log1p(Math.max(1, ...bars.map((bar) => bar.all)));
  const barWidth = width / STEPS;
  bars.forEach(({ all, kept }, step) => {
    const tall = (Math.log1p(all) / tallest) * height;
    for (const [name, part] of [['line-strong', tall], ['kept', (tall * kept) / (all || 1)]]) {
      context.fillStyle = colour(name);
      context.fillRect(Math.min(step, STEPS - 1) * barWidth, height - part, barWidth - 1, part);
    }
  });
}

function thresholdText() {
  const labels = labelsInFocus();
  const untouched = labels.every((label) => tried[label] === null);
  if (untouched && !data.thresholds) return 'by the method';
  if (new Set(labels.map(thresholdOf)).size > 1) return 'thresholds by class';
  const value = sliderValue().toFixed(2);
  const isOption = !untouched && data.thresholds && labels.length === allLabels.length;
  return isOption ? `--threshold ${value}` : `threshold ${value}`;
}

function showReview() {
  const verdicts = [...entries.values()].flatMap((entry) => entry.boxes.map(standing));
  const count = (verdict) => counted(verdicts.filter((each) => each === verdict).length);
  const complete = counted(images.filter(isComplete).length);
  $('decided').textContent =
    `${count('accepted')} accepted · ${count('rejected')} rejected · ${complete} complete`;
  const kept = storageWorks ? 'Not saved yet' : 'Not saved, and lost if you close this page';
  $('saved').textContent = unsaved ? kept : 'For complete --review';
  $('saved').classList.toggle('warning', unsaved);
}

onChange(() => {
  $('threshold').value = sliderValue();
  $('threshold-value').textContent = thresholdText();
  $('kept-count').textContent = counted(sum(labelsInFocus().map(keptCount)));
  $('reset').disabled = labelsInFocus().every((label) => tried[label] === null);
  drawHistogram();
  showReview();
});

$('threshold').oninput = (event) => tryThreshold(event.target.valueAsNumber);
$('reset').onclick = () => tryThreshold(null);
$('save').onclick = saveReview;
$('class-filter').value = '';
$('class-filter').onchange = ({ target }) => {
  focusedLabel = target.value === '' ? null : Number(target.value);
  filterGallery();
};
addEventListener('resize', changed);
