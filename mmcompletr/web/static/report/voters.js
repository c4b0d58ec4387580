// Who drew which box, in the viewer of a fusion.

import { classes, nameOf, nthColour, swatch } from '../shared/classes.js';
import { $, changed, counted, data, element, fill, onChange } from '../shared/dom.js';
import { drawBoxes, drawTag, tagPlace } from '../shared/drawing.js';
import { placed } from '../shared/geometry.js';
import { EDITOR_KEYS } from '../shared/keys.js';
import { scene, selectedBox } from '../shared/stage.js';
import { filterGallery, gallery } from './gallery.js';
import { openViewer } from './viewer.js';

// The annotator whose boxes alone are shown.
let chosen = null;

export function showBoxesOf(voter) {
  chosen = gallery.voter = voter;
  filterGallery();
  if (gallery.listed.length) openViewer(gallery.listed[0]);
  changed();
}

// Those on the open photo or, if a box is selected, those that were fused into it.
function votesInFocus() {
  const [{ votes = [], voters }, selected] = [scene.photo, selectedBox()];
  return votes
    .filter((vote) =>
      selected ? vote.of === selected.id : [null, vote.class].includes(classes.alone),
    )
    .map((vote) => ({ ...vote, colour: nthColour(voters.indexOf(vote.voter) + 1) }));
}

function voterRow([voter, votes]) {
  const name = data.voters[voter];
  const drew = selectedBox()
    ? votes.map((vote) => nameOf(vote.class)).join(', ')
    : counted(votes.length, 'box');
  const onclick = () => {
    chosen = chosen === voter ? null : voter;
    changed();
  };
  const button = element(
    'button',
    {
      className: 'pick',
      title: `Show the boxes of ${name}`,
      ariaPressed: voter === chosen,
      onclick,
    },
    swatch(votes[0].colour),
    element('span', {}, name),
    element('small', {}, drew),
  );
  return element('li', {}, button);
}

function drawVotes(context, view) {
  const all = votesInFocus();
  const own = all.filter((vote) => vote.voter === chosen);
  const shown = own.length ? own : $('show-votes').checked ? all : [];
  drawBoxes(context, shown, view, own.length ? 5 : 3);
  for (const vote of own) {
    const text =
      classes.all.length > 1
        ? `${data.voters[chosen]}: ${nameOf(vote.class)}`
        : data.voters[chosen];
    const [x, , width, height] = tagPlace(context, text, vote, view);
    const [, top, , boxHeight] = placed(vote.bbox, view);
    drawTag(context, text, vote, [x, top + boxHeight, width, height]);
  }
}

if ($('voter-list')) {
  scene.overlays.push(drawVotes);
  onChange(() => {
    if (!$('viewer').open) return;
    const byVoter = [...Map.groupBy(votesInFocus(), (vote) => vote.voter)];
    const title = byVoter.length ? 'Who drew this object' : 'No annotator drew this object';
    $('voters-title').textContent = selectedBox() ? title : 'Who drew here';
    fill($('voter-list'), [byVoter, chosen, scene.selected], () => byVoter.map(voterRow));
  });
  $('show-votes').onchange = changed;
  EDITOR_KEYS.v = () => $('show-votes').click();
}
