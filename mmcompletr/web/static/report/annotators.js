// The table of annotators, and the confusion matrix of the one that is picked in it.

import { $, counted, data, element, sum, themed } from '../shared/dom.js';
import { showBoxesOf } from './voters.js';

const NOTHING = -1;
const MATRIX_CLASSES = 40;
const allLabels = [...data.classes.keys()];

function showConfusion(position) {
  const { annotator, confusion } = data.annotators[position];
  const counts = new Map(confusion.map(([truth, drawn, count]) => [`${truth} ${drawn}`, count]));
  const use = allLabels.map(() => 0);
  for (const [truth, drawn, count] of confusion) {
    for (const label of [truth, drawn]) if (label !== NOTHING) use[label] += count;
  }
  const used = allLabels.filter((label) => use[label]).sort((a, b) => use[b] - use[a]);
  const labels = [...used.slice(0, MATRIX_CLASSES).sort((a, b) => a - b), NOTHING];
  const heading = (label, nothing) =>
    element('th', {}, element('span', {}, data.classes[label]?.name ?? element('i', {}, nothing)));

  const rows = labels.map((truth) => {
    const row = labels.map((drawn) => counts.get(`${truth} ${drawn}`) ?? 0);
    const cells = row.map((count, i) => {
      const tint = themed(labels[i] === truth ? 'accent' : 'rejected');
      const share = count && 10 + (55 * count) / sum(row);
      const style = `background: color-mix(in srgb, ${tint} ${share}%, transparent)`;
      return element('td', { style }, count ? counted(count) : '');
    });
    return element('tr', {}, heading(truth, 'no object'), ...cells);
  });
  const columns = labels.map((label) => heading(label, 'not drawn'));
  $('confusion').replaceChildren(element('tr', {}, element('th'), ...columns), ...rows);
  const cut = used.length > MATRIX_CLASSES ? `, in their ${MATRIX_CLASSES} commonest classes` : '';
  $('confusion-of').textContent = `of ${annotator}${cut}`;
  annotatorRows.forEach((row, i) => row.classList.toggle('selected', i === position));
}

const annotatorRows = document.querySelectorAll('#annotators tbody tr');
annotatorRows.forEach((row, position) => {
  const voter = data.voters.indexOf(data.annotators[position].annotator);
  row.onclick = () => showConfusion(position);
  row.querySelector('.their-boxes').onclick = () => showBoxesOf(voter);
});
if (annotatorRows.length) showConfusion(0);

// Each cell holds what it sorts by. Unknown values come last either way.
function sortAnnotators(heading) {
  const sign = heading.ariaSort === 'ascending' ? -1 : 1;
  const valueOf = (row) => JSON.parse(row.cells[heading.cellIndex].dataset.value);
  const inOrder = (a, b) =>
    typeof a === 'string' ? a.localeCompare(b, 'en', { numeric: true }) : a - b;
  const compare = (a, b) =>
    a === null || b === null ? (a === null) - (b === null) : sign * inOrder(a, b);
  const rows = [...annotatorRows].sort((a, b) => compare(valueOf(a), valueOf(b)));
  rows[0]?.parentElement.append(...rows);
  for (const cell of heading.parentElement.cells) cell.ariaSort = null;
  heading.ariaSort = sign > 0 ? 'ascending' : 'descending';
}

for (const heading of document.querySelectorAll('#annotators thead th')) {
  heading.onclick = () => sortAnnotators(heading);
}
