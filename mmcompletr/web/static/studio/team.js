// Who works here, how much each has done, and how far their answers agree.

import { $, counted, data, element, fill, onChange, percent, toast } from '../shared/dom.js';
import { attempt, call } from './link.js';
import { onStatus, run } from './store.js';
import { VIEWS, go, ifStillWanted, place } from './views.js';

export const nameOfPerson = (name) => name || 'Owner';
const whereIs = ({ view, photo }) => photo ?? view;

function reliabilityOf({ compared, accuracy, interval, careless }) {
  if (!compared) return [element('small', {}, 'not compared yet')];
  const range = `${interval.map(percent).join(' to ')}, from ${counted(compared, 'answer')}`;
  const warning = careless ? element('b', { className: 'warning' }, 'often wrong ') : '';
  return [warning, `${percent(accuracy)} `, element('small', {}, range)];
}

function linkOf({ name, link }) {
  const withdraw = async () => {
    if (!confirm(`Withdraw the link of ${name}? What they have done stays.`)) return;
    await attempt('withdraw', { name });
    showTeam();
  };
  const onfocus = ({ target }) => target.select();
  const field = { type: 'text', readOnly: true, ariaLabel: `Link of ${name}`, onfocus };
  return [
    element('input', { ...field, value: new URL(link, data.origin) }),
    element('button', { className: 'quiet', onclick: withdraw }, 'Withdraw'),
  ];
}

function personRow(person) {
  const { name, present, answers, edits, regions, reliability, link } = person;
  const cells = [
    [present ? whereIs(present) : element('small', {}, 'away')],
    ...[answers, edits, regions].map((number) => [counted(number)]),
    reliability ? reliabilityOf(reliability) : [],
    ...(data.isOwner ? [link ? linkOf(person) : []] : []),
  ];
  const head = element('th', {}, nameOfPerson(name) + (name === data.me ? ' (you)' : ''));
  return element('tr', {}, head, ...cells.map((parts) => element('td', {}, ...parts)));
}

async function showTeam() {
  const { people, error } = await ifStillWanted(call('team'));
  if (!error) fill($('people'), people, () => people.map(personRow));
}

VIEWS.team = { part: 'team', enter: showTeam };

// A deletion that others have outvoted would otherwise just seem not to have worked.
function isOutvoted({ photo, box }) {
  const row = run.byName.get(photo)?.rows?.find(({ id }) => id === box);
  return row?.outvoted?.includes(data.me);
}

onStatus((status, before, saved) => {
  if (place.view === 'team') showTeam();
  if (saved.some(isOutvoted))
    toast('Your answer is kept, but others have said otherwise. The owner settles it under Team.');
});

onChange(() => {
  if (!run.status) return;
  const { others, disputes, team } = run.status;
  $('tab-team').hidden = !team;
  $('tab-team').textContent = disputes && data.isOwner ? `Team (${counted(disputes)})` : 'Team';
  $('dispute-count').textContent = `${counted(disputes, 'box')} in dispute`;
  $('settle-disputes').disabled = !disputes;
  const chip = (other) =>
    element('span', { title: `At: ${whereIs(other)}` }, nameOfPerson(other.name));
  fill($('others'), others, () => others.map(chip));
});

$('settle-disputes').onclick = () => go('disputes');
