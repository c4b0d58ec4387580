// The dialog that writes the labels, and what it says of them.

import { nthColour, swatch } from '../shared/classes.js';
import { $, counted, element, sum } from '../shared/dom.js';
import { hasDraft } from './audit.js';
import { call, link } from './link.js';
import { run } from './store.js';

export const boxesBy = (who) => sum(run.status.classes.map((each) => each[who]));

export function openExport() {
  $('export-people').textContent = `${counted(boxesBy('people'))} that people drew or accepted`;
  $('export-added-text').textContent = `and ${counted(boxesBy('added'))} that the model added`;
  $('export-added').parentElement.hidden = !run.status.trained;
  $('export-untrained').hidden = run.status.trained;
  $('export-draft').hidden = !hasDraft();
  $('export-result').hidden = true;
  $('export-error').textContent = '';
  $('exporter').showModal();
}

function showExport({ folder, name, files, notes, classes, splits }) {
  const row = (head, cellOf, tag = 'td') =>
    element(
      'tr',
      {},
      element('th', {}, ...head),
      ...splits.map((split) => element(tag, {}, cellOf(split))),
    );
  $('export-counts').replaceChildren(
    row([], (split) => split.name, 'th'),
    row(['Photos'], ({ photos }) => counted(photos)),
    ...classes.map((each, i) =>
      row([swatch(nthColour(i)), each], ({ boxes }) => counted(boxes[i])),
    ),
  );
  $('export-folder').textContent = folder;
  $('export-files').textContent = files.join(', ');
  $('export-download').href = `download/${name}`;
  $('export-notes').replaceChildren(...notes.map((note) => element('li', {}, note)));
  $('export-result').hidden = false;
}

$('export').onclick = openExport;
$('export-close').onclick = () => $('exporter').close();
$('export-form').onsubmit = async (event) => {
  event.preventDefault();
  $('export-write').disabled = $('export-result').hidden = true;
  $('export-error').textContent = '';
  const [format, added] = [$('export-format').value, $('export-added').checked];
  const val = $('export-val').valueAsNumber / 100 || null;
  try {
    if (link.trouble) throw new Error(link.trouble);
    await link.saving;
    showExport(await call('export', { format, val, added }));
  } catch (error) {
    $('export-error').textContent = error.message;
  }
  $('export-write').disabled = false;
};
