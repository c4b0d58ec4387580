import random
from types import SimpleNamespace

import pytest

from mmcompletr.annotations import InputError
from mmcompletr.labeling.log import EventLog
from mmcompletr.serve.studio import links
from tests.session.made_up import CLASSES, World
from tests.studio.served import TOKEN, Client, drawing, on


@pytest.fixture
def team(world, opened):
    with opened(owner='olga', guests=['ann', 'bob']) as studio:
        yield SimpleNamespace(
            studio=studio,
            owner=Client(studio),
            ann=Client(studio, 'ann'),
            bob=Client(studio, 'bob'),
        )


def keys(questions):
    return {(photo, box['id']) for photo, box in questions}


def test_people_are_dealt_different_questions_and_regions(team):
    hands = [keys(each.questions(8)) for each in (team.ann, team.bob, team.owner)]
    assert len(set().union(*hands)) == 24
    assert keys(team.ann.questions(8)) == hands[0]
    assert not keys(team.ann.questions(8, skipped=list(hands[0]))) & hands[0]
    dealt = [each('region') for each in (team.ann, team.bob, team.ann)]
    first, second, again = ((each['sheet']['name'], each['region']) for each in dealt)
    assert first == again != second


def test_they_see_each_others_edits_and_places(team):
    team.ann.view('1.png', photo='1.png')
    team.ann.say(dict(drawing('1.png', 'fig', 1, 1, 5, 5), by='olga'))
    assert [box['by'] for box in team.bob.boxes('1.png', 'drawn')] == ['ann']
    assert team.bob.view()['others'] == [dict(name='ann', view='photos', photo='1.png')]


def test_a_second_opinion_is_blind_and_a_dispute_is_the_owners(team):
    asked = team.ann.questions()
    team.ann.say(*(on(*each, 'reject', asked=True) for each in asked))
    team.ann.questions(1)
    again = [each for each in team.bob.questions() if keys([each]) <= keys(asked)]
    assert 2 <= len(again) <= 8
    assert {(box['state'], box.get('by'), box['score'] < 1) for _, box in again} == {
        ('far', None, True)
    }
    team.bob.say(on(*again[0], 'accept', asked=True), on(*again[1], 'reject', asked=True))
    assert team.owner.view()['disputes'] == 1
    ((photo, box),) = disputes = team.owner.questions(route='disputes')
    assert keys(disputes) == keys(again[:1])
    team.owner.say(on(photo, box, 'reject', asked=True, overrule=True))
    assert team.owner.view()['disputes'] == 0
    assert box['id'] not in team.studio.session.labels.boxes.id


def test_no_box_of_a_removed_class_is_dealt(team):
    asked = team.ann.questions()
    team.ann.say(*(on(*each, 'reject', asked=True) for each in asked))
    team.bob.say(on(*asked[0], 'relabel', to='pear'))
    team.ann.say(*(on(*each, 'relabel', to='pear', asked=True) for each in asked[1:12]))
    team.ann.questions(1)
    assert team.owner.view()['disputes'] == 1
    team.owner.say({'type': 'remove_class', 'class': 'pear'})
    assert team.owner.view()['disputes'] == 0
    assert {box['class'] for _, box in team.bob.questions()} == {'fig'}


def test_votes_for_a_merged_class_are_dealt_under_its_heir(team):
    asked = team.ann.questions()
    team.ann.say(*(on(*each, 'accept', asked=True) | {'class': 'pear'} for each in asked))
    team.bob.say(on(*asked[0], 'reject'))
    team.ann.questions(1)
    team.owner.say({'type': 'merge_class', 'class': 'pear', 'into': 'fig'})
    assert {box['class'] for _, box in team.bob.questions()} == {'fig'}
    (item,) = team.owner('disputes', count=9)['items']
    assert item['reason'] == 'ann: fig, bob: no'
    assert [box['outvoted'] for box in team.ann.boxes(item['name'], 'rejected')] == [['ann']]


def dealt_region(client):
    """A report on it without objects, a box in its middle, and the margin."""
    dealt = client('region')
    photo, (x, y, width, height) = dealt['sheet']['name'], dealt['region']
    report = dict(type='report', photo=photo, region=dealt['region'], objects=[])
    return report, drawing(photo, 'fig', x + width / 2, y + height / 2, 3, 3), dealt['margin']


@pytest.mark.parametrize('seen_as', [None, 'pear'])
def test_a_guests_report_is_a_vote_and_the_owners_settles(team, seen_as):
    report, drawn, _ = dealt_region(team.ann)
    report['objects'] = [{'class': seen_as, 'bbox': drawn['bbox']}] if seen_as else []
    team.owner.say(drawn)
    team.bob.say(dict(drawn, type='accept'))

    def state():
        classes = [box['class'] for box in team.owner.boxes(drawn['photo'], 'drawn')]
        return classes, team.owner.view()['disputes']

    team.ann.say(dict(report, overrule=True))
    assert state() == (['fig'], 1)
    stored = EventLog(team.studio.session.folder.events).events
    assert [event.overrule for event in stored if event.type == 'report'] == [False]
    team.owner.say(report)
    assert state() == ([seen_as] if seen_as else [], 0)


def test_a_guest_cannot_withdraw_what_another_has_reported(team):
    report, drawn, _ = dealt_region(team.bob)
    team.bob.say(dict(report, objects=[{key: drawn[key] for key in ('box', 'class', 'bbox')}]))
    assert 'Only the owner' in team.ann.post('record', events=[dict(drawn, type='withdraw')]).text


def test_a_report_deletes_as_far_as_the_page_is_told(team):
    report, drawn, margin = dealt_region(team.owner)
    left, top = report['region'][0] - 5, drawn['bbox'][1]
    spared, deleted = (
        drawing(drawn['photo'], 'fig', left + 10 * margin + step, top, 10, 3)
        for step in (-0.1, 0.1)
    )
    team.owner.say(spared, deleted)
    team.owner.say(report)
    assert [box['id'] for box in team.owner.boxes(drawn['photo'], 'drawn')] == [spared['box']]


def test_the_careless_one_is_named_to_the_owner_and_outvoted(opened, tmp_path):
    (world := World(images=30)).write_run(tmp_path)
    rng, errors = random.Random(0), dict(ann=0, bob=0, cy=0.4)
    with opened(guests=list(errors)) as studio:
        clients = {name: Client(studio, name) for name in errors}
        for name in [*errors] * 5:
            answers = []
            for photo, box in clients[name].questions():
                truth = next(iter(world.objects_in(photo, box['bbox'])), [None])[0]
                if rng.random() < errors[name]:
                    truth = None if truth else CLASSES[0]
                more = dict(type='relabel', to=truth) if truth else dict(type='reject')
                answers.append(on(photo, box, asked=True, **more))
            clients[name].say(*answers)
            studio.think()
        people = {each['name']: each for each in Client(studio)('team')['people']}
        assert [people[name]['reliability']['careless'] for name in errors] == [False, False, True]
        assert [people[name]['answers'] for name in errors] == [120] * 3
        weights = studio.session.evidence.weights
        assert weights['cy'] < min(weights['ann'], weights['bob']) / 2
        seen = clients['ann']('team')['people']
        assert [each['name'] for each in seen if each['reliability']] == ['ann']
        assert not any(each['link'] for each in seen)


def test_a_guest_cannot_do_what_is_the_owners(team):
    box = team.owner.boxes('0.png', 'added')[0]
    gesture = team.bob.say(on('0.png', box, 'accept'))
    for event in (
        dict(type='undo', target=gesture),
        on('0.png', box, 'withdraw'),
        on('0.png', box, 'reject', overrule=True),
        dict(type='weigh', weights=dict(ann=9)),
        dict(type='remove_photo', photo='0.png'),
        {'type': 'remove_class', 'class': 'fig'},
    ):
        assert 'Only the owner' in team.ann.post('record', events=[event]).text
    assert len(team.studio.session.log.events) == 1
    name = team.owner('export', format='coco', added=True)['name']
    routes = 'export', 'train', 'search', 'withdraw', 'disputes'
    assert {team.ann.post(route).status_code for route in routes} == {403}
    assert team.ann.http.get(f'/download/{name}').status_code == 403
    assert team.ann('history', count=9)['steps'] == []
    team.bob.say(dict(type='undo', target=gesture))


def test_a_link_lasts_until_it_is_withdrawn_and_is_not_in_the_run(world, opened, tmp_path):
    with opened(guests=['ann', 'bob']) as studio:
        first, ann = dict(studio.invitations.tokens), Client(studio, 'ann')
        Client(studio)('withdraw', name='ann')
        assert ann.post('team').status_code == 401
    with opened(guests=['ann', 'bob']) as studio:
        tokens = studio.invitations.tokens
        assert (tokens['ann'] != first['ann'], tokens['bob']) == (True, first['bob'])
    files = (path for path in (tmp_path / 'run').rglob('*') if path.is_file())
    assert not any(tokens['bob'].encode() in path.read_bytes() for path in files)


def test_a_tab_does_not_speak_for_the_link_that_another_tab_has_opened(team):
    team.ann.http.get('/', params=dict(token=TOKEN))
    assert team.ann.post('record', events=[drawing('1.png', 'fig', 1, 1, 5, 5)]).status_code == 409


@pytest.mark.parametrize('guests', [['ann', 'Ann'], [' '], ['owner']])
def test_guests_need_names_of_their_own(opened, guests):
    with pytest.raises(InputError, match='a different name'):
        opened(guests=guests)


def test_the_token_is_not_on_the_browsers_command_line(tmp_path, monkeypatch):
    seen = []

    def browse(url):
        (page,) = tmp_path.glob('*/studio.html')
        seen.extend([url, page.read_text(), page.parent.stat().st_mode & 0o077])

    monkeypatch.setattr(links.Path, 'home', lambda: tmp_path)
    monkeypatch.setattr(links.webbrowser, 'open', browse)
    monkeypatch.setattr(links, '_SECONDS_TO_START_A_BROWSER', 0)
    links.open_in_browser(f'http://127.0.0.1:1/?token={TOKEN}').join()
    assert (TOKEN in seen[0], TOKEN in seen[1], seen[2]) == (False, True, 0)
    assert not list(tmp_path.glob('*/studio.html'))
