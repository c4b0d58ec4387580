// What the page always says: whether all is saved, how good the labels are, and what to do next.

const train = (onlyAdmit) => attempt('train', { only_admit: onlyAdmit });
const ACTIONS = {
  photos: ['Go to the photos', () => go('photos')],
  questions: ['Answer questions', () => go('questions')],
  audit: ['Audit', () => go('audit')],
  export: ['Export', openExport],
  train: ['Train', () => train(false)],
};
let dismissed = '';

function showSaving() {
  const waiting = link.unsaved.length;
  const isDraft = place.view === 'audit' && audit.image?.verdicts.size;
  let [state, text] = waiting ? ['waiting', 'Saving…'] : ['saved', 'Saved'];
  if (isDraft) [state, text] = ['waiting', 'Not reported yet'];
  if (link.trouble)
    [state, text] = ['lost', waiting ? `${counted(waiting, 'edit')} not saved` : 'No server'];
  $('saved').dataset.state = state;
  $('saved').textContent = text;
}

function showBanner() {
  const kept = link.unsaved.length
    ? 'Keep this tab open: it will save your last edits.'
    : 'All your work is saved.';
  const told = [run.status?.problem, ...(run.status?.notes ?? [])].filter(Boolean).join(' ');
  const text = link.trouble ? `${link.trouble} ${kept}` : told === dismissed ? '' : told;
  $('banner').hidden = !text;
  $('banner').classList.toggle('lost', Boolean(link.trouble));
  $('banner-text').textContent = text;
  $('dismiss').hidden = Boolean(link.trouble);
  $('dismiss').onclick = () => {
    dismissed = told;
    changed();
  };
}

function showQuality({ quality }) {
  const figure = (name) => {
    const [low, value, high] = quality[name].map(percent);
    return element(
      'span',
      {},
      `${name} `,
      element('b', {}, value),
      element('small', {}, ` ${low} to ${high}`),
    );
  };
  fill($('quality'), quality, () =>
    quality
      ? [figure('precision'), figure('recall')]
      : [element('span', {}, 'Quality not measured yet')],
  );
  $('quality').title = quality
    ? `At an IoU of 0.5, with 90% intervals from ${counted(quality.objects, 'object')} in ${counted(quality.regions, 'random region')}`
    : 'An audit measures precision and recall';
}

function showStep({ step, unsearched, trained, training, activity, classes: counts }) {
  const [label, action] = ACTIONS[step.action] ?? [];
  $('step-text').textContent = step.text;
  $('step').hidden = !action || step.action === place.view;
  Object.assign($('step'), { textContent: label, onclick: action });
  $('activity').hidden = !activity;
  $('activity').textContent = activity;
  const [people, added] = ['people', 'added'].map((part) => sum(counts.map((each) => each[part])));
  $('totals').textContent =
    counted(people, 'box') + (trained ? ` by people · ${counted(added)} added` : '');
  $('train').textContent = trained ? 'Train again' : 'Train now';
  $('train').disabled = training || !people;
  $('admit').hidden = !unsearched || training;
  $('admit').textContent = `Search ${counted(unsearched, 'new photo')}`;
}

function hintFor(image) {
  if (!image || image.scratch) return '';
  if (image.error) return image.error;
  if (!image.rows) return link.trouble ? '' : 'Opening…';
  if (!run.status?.classes.some(({ people }) => people))
    return boxesOf(image).length ? '' : 'Drag a box around an object';
  if (image.unsearched) return 'The model has not searched this photo yet';
  return image.waiting && !link.trouble ? 'Suggestions for this photo are on their way…' : '';
}

onChange(() => {
  showSaving();
  // A bar that appears or grows would move the photo under the pointer.
  if (gesture) return;
  showBanner();
  $('hint').textContent = hintFor(scene.image);
  if (!run.status) return;
  $('export').disabled = false;
  showQuality(run.status);
  showStep(run.status);
});

$('train').onclick = () => train(false);
$('admit').onclick = () => train(true);
