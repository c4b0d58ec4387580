// The dialog that writes the labels, and what it says of them.

function openExport() {
  const total = (part) => sum(run.status.classes.map((each) => each[part]));
  $('export-people').textContent =
    `${counted(total('people'), 'box')} that people drew or accepted`;
  $('export-added-text').textContent = `and ${counted(total('added'))} that the model added`;
  $('export-added').parentElement.hidden = !run.status.trained;
  $('export-untrained').hidden = run.status.trained;
  $('export-result').hidden = true;
  $('export-error').textContent = '';
  $('exporter').showModal();
}

function showExport({ labels, counts, notes, classes: names, splits }) {
  const row = (head, cells, tag = 'td') =>
    element('tr', {}, element('th', {}, ...head), ...cells.map((cell) => element(tag, {}, cell)));
  $('export-counts').replaceChildren(
    row(
      [],
      splits.map(({ name }) => name),
      'th',
    ),
    row(
      ['Photos'],
      splits.map(({ photos }) => counted(photos)),
    ),
    ...names.map((name, i) =>
      row(
        [swatch(colourOf(name)), name],
        splits.map(({ boxes }) => counted(boxes[i])),
      ),
    ),
  );
  $('export-labels').textContent = labels;
  $('export-table').textContent = counts;
  $('export-notes').replaceChildren(...notes.map((note) => element('li', {}, note)));
  $('export-result').hidden = false;
}

$('export').onclick = openExport;
$('export-close').onclick = () => $('exporter').close();
$('export-form').onsubmit = async (event) => {
  event.preventDefault();
  $('export-write').disabled = $('export-result').hidden = true;
  $('export-error').textContent = '';
  const val = $('export-val').valueAsNumber / 100 || null;
  try {
    await link.saving;
    showExport(
      await call('export', {
        format: $('export-format').value,
        val,
        added: $('export-added').checked,
      }),
    );
  } catch (error) {
    $('export-error').textContent = error.message;
  }
  $('export-write').disabled = false;
};
