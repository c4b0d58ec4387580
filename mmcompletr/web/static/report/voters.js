// Who drew which box, in the viewer of a fusion.

// An annotator's box is listed with a selected one from this overlap.
const NEAR_VOTE = 0.3;
// The annotator whose boxes alone are shown.
let chosenVoter = null;

// Those on the open image or, if a box is selected, on its object. Each annotator has a colour.
function votesInFocus() {
  const votes = shownBoxes(scene.image, 'vote').filter((box) => box.state === 'vote');
  const voters = [...new Set(votes.map((box) => box.voter))];
  const selected = selectedBox();
  return votes
    .filter((box) => !selected || overlap(box, selected) > NEAR_VOTE)
    .map((box) => ({ ...box, colour: nthColour(voters.indexOf(box.voter) + 1) }));
}

function voterRow([voter, boxes]) {
  const drew = selectedBox()
    ? boxes.map((box) => box.class).join(', ')
    : counted(boxes.length, 'box');
  const onclick = () => {
    chosenVoter = chosenVoter === voter ? null : voter;
    changed();
  };
  const properties = {
    className: 'pick',
    title: `Show the boxes of ${voter}`,
    ariaPressed: voter === chosenVoter,
    onclick,
  };
  return element(
    'li',
    {},
    element(
      'button',
      properties,
      swatch(boxes[0].colour),
      element('span', {}, voter),
      element('small', {}, drew),
    ),
  );
}

function drawVotes(context, view) {
  const all = votesInFocus();
  const own = all.filter((box) => box.voter === chosenVoter);
  const shown = own.length ? own : $('show-votes').checked ? all : [];
  drawBoxes(context, shown, view, own.length ? 5 : 3);
  for (const box of own) {
    const [x, , width, height] = tagPlace(context, box.voter, box, view);
    const [, top, , boxHeight] = placed(box.bbox, view);
    drawTag(context, box.voter, box, [x, top + boxHeight, width, height]);
  }
}

if (data.voters.length) {
  scene.overlays.push(drawVotes);
  onChange(() => {
    if (!$('viewer').open) return;
    const byVoter = [...Map.groupBy(votesInFocus(), (box) => box.voter)];
    $('voters-title').textContent = selectedBox() ? 'Who drew this object' : 'Who drew here';
    fill($('voter-list'), [byVoter, chosenVoter, scene.selected], () => byVoter.map(voterRow));
  });
  $('show-votes').onchange = changed;
  EDITOR_KEYS.v = () => $('show-votes').click();
}
