"""The ML backend, spoken to as Label Studio does. The consumer tests use a real one."""

import json
import shutil
from contextlib import closing, contextmanager
from ipaddress import ip_network
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from mmcompletr.annotations import Origin
from mmcompletr.apis import Completer
from mmcompletr.cli.main import main
from mmcompletr.serve.label_studio import LOCAL_BACKEND, LabelStudioBackend
from mmcompletr.serve.label_studio_app import build_app
from mmcompletr.serve.served_run import ServedRun, token_of
from tests.serve.backend import INTERFACE, pixels, region, saved, serving
from tests.shapes import write_scenes

LABELS = {'disc': 'Disc', 'square': 'Tile'}
STAR = region('Star', (1, 2, 8, 9))


class Project:
    def __init__(self, client, notes=()):
        self.client, self.notes, self.interface = client, notes, INTERFACE

    def predict(self, *names):
        request = dict(tasks=list(map(task, names)), label_config=self.interface)
        return self.client.post('predict', json=request).json()['results']

    def shown(self, name):
        return self.predict(name)[0]['result']

    def submit(self, name, results, action='ANNOTATION_CREATED', **fields):
        annotation = dict(id=1, completed_by=7, result=results) | fields
        return self.send(action, task=task(name), annotation=annotation)

    def send(self, action, **fields):
        event = dict(fields, action=action, project=dict(label_config=self.interface))
        return self.client.post('webhook', json=event).json()['errors']


def task(name):
    return dict(id=3, data=dict(picture=name))


@contextmanager
def project_on(run, images):
    notes = []
    with closing(ServedRun(run, images)) as served:
        yield Project(TestClient(build_app(LabelStudioBackend(served, notes.append))), notes)


def answers(run):
    journal = run / 'events.jsonl'
    return list(map(json.loads, journal.read_text().splitlines()[1:])) if journal.exists() else []


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run.out, tmp_path / 'run')


@pytest.fixture
def images(finished_run, tmp_path):
    return shutil.copytree(finished_run.images, tmp_path / 'images')


@pytest.fixture
def project(run, images):
    with project_on(run, images) as project:
        yield project


@pytest.mark.parametrize(
    'name',
    [
        '0.png',
        '/data/upload/4/1a2b3c4d-0.png',
        '/data/local-files/?d=images/0.png',
        's3://bucket/2024/0.png',
    ],
)
def test_a_task_gets_the_runs_labels_in_the_projects_terms(project, run, name):
    results = project.shown(name)
    assert {(result['from_name'], result['to_name']) for result in results} == {('things', 'photo')}
    assert {pixels(result): result['value']['rectanglelabels'] for result in results} == {
        xywh: [LABELS[name]] for xywh, (name, _) in saved(run, '0.png').items()
    }


def test_a_photo_added_later_gets_the_models_boxes_and_teaches_nothing(project, run, images):
    project.shown('0.png')
    write_scenes(images / 'later', images=1, seed=5)
    results = project.shown('later/0.png')
    expected = Completer(run)(images / 'later/0.png').xywh
    assert results
    assert list(map(pixels, results)) == [pytest.approx(xywh, abs=0.06) for xywh in expected]
    assert 'none of the photos' in project.submit('later/0.png', results)[0]
    assert not answers(run)
    if (maps := Path('/proc/self/maps')).exists():  # Windows cannot replace a mapped file
        assert str(run / 'model.safetensors') not in maps.read_text()


def test_only_files_in_the_folder_are_opened(project, images):
    write_scenes(images.with_name('outside'), images=1)
    outside = (images.with_name('outside') / '0.png').rename(images.with_name('private.png'))
    *refused, served = project.predict('../private.png', str(outside), outside.as_uri(), '1.png')
    assert all('the image is missing' in prediction['error'] for prediction in refused)
    assert served['result']


def test_each_kind_of_correction_reaches_the_labels(project, run):
    version = project.predict('7.png')[0]['model_version']
    kept, deleted, renamed, nudged, *others = project.shown('7.png')
    renamed['value']['rectanglelabels'] = ['Star']
    nudged['value']['width'] -= 2
    assert project.submit('7.png', [kept, renamed, nudged, STAR, *others]) == []
    assert {answer['by'] for answer in answers(run)} == {'Label Studio user 7'}
    assert project.predict('7.png')[0]['model_version'] != version

    project.send('START_TRAINING')
    labels = saved(run, '7.png')
    assert pixels(deleted) not in labels
    assert labels[pixels(kept)][1] == labels[pixels(nudged)][1] == Origin.ACCEPTED
    assert labels[pixels(renamed)] == ('Star', Origin.ACCEPTED)
    assert labels[1, 2, 8, 9] == ('Star', Origin.DRAWN)


def test_an_update_says_only_what_changed(project, run):
    results = project.shown('7.png')
    project.submit('7.png', [*results, STAR])
    before = len(answers(run))
    project.submit('7.png', results, 'ANNOTATION_UPDATED')
    [answer] = answers(run)[before:]
    assert (answer['type'], answer['bbox']) == ('reject', [1, 2, 8, 9])
    assert 'deletes 1 box that someone had drawn' in project.notes[-1]


def test_whoever_is_outvoted_is_told_of(project, run):
    first, *others = project.shown('7.png')
    project.submit('7.png', [first, *others])
    project.submit('7.png', others, id=2, completed_by=8)
    assert 'annotation 2 outvotes someone on 1 box' in project.notes[-1]
    project.submit('7.png', [first, *others], id=3, completed_by=9)
    project.notes.clear()
    project.submit('7.png', others, id=4, completed_by=8)
    (note,) = project.notes
    assert 'annotation 4 is outvoted on 1 box' in note
    project.send('START_TRAINING')
    assert pixels(first) in saved(run, '7.png')
    assert any('outvoted on 1 box, as on 7.png' in note for note in project.notes)


@pytest.mark.parametrize(('parent', 'rejects'), [(None, False), (12, True)])
def test_boxes_are_rejected_only_if_the_person_began_with_them(project, run, parent, rejects):
    shown = project.shown('7.png')
    project.submit('7.png', [STAR], parent_prediction=parent)
    assert sum(answer['type'] == 'reject' for answer in answers(run)) == rejects * len(shown)


def test_a_skipped_task_says_nothing(project, run):
    project.submit('7.png', project.shown('7.png')[1:], was_cancelled=True)
    assert not answers(run)


def test_what_was_shown_and_submitted_outlasts_a_restart(run, images):
    with project_on(run, images) as project:
        first, outdated = project.shown('7.png'), project.shown('0.png')
    with project_on(run, images) as project:
        project.submit('7.png', [*first[1:], STAR])
        project.submit('0.png', [STAR], id=2)
    with project_on(run, images) as project:
        project.submit('7.png', first[2:], 'ANNOTATION_UPDATED')
        project.submit('0.png', outdated[1:], id=3)
    assert {pixels(first[0]), pixels(first[1]), (1, 2, 8, 9)}.isdisjoint(saved(run, '7.png'))
    assert pixels(outdated[0]) not in saved(run, '0.png')
    assert (1, 2, 8, 9) in saved(run, '0.png'), 'the last annotator never saw it'


def test_the_printed_settings_open_no_reserved_network_but_the_loopback():
    banned = list(map(ip_network, LOCAL_BACKEND['USER_ADDITIONAL_BANNED_SUBNETS'].split(',')))
    assert not any(network.overlaps(ip_network('127.0.0.0/8')) for network in banned)
    for name in ('10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '169.254.0.0/16', 'fc00::/7'):
        wanted = ip_network(name)
        assert any(wanted.subnet_of(each) for each in banned if each.version == wanted.version)


def test_a_shape_and_its_label_may_have_separate_controls(project, run):
    project.interface = """<View><Image name="photo" value="$picture"/>
      <Rectangle name="shape" toName="photo"/>
      <Labels name="kind" toName="photo"><Label value="Round" alias="disc"/></Labels></View>"""
    project.client.post('setup', json=dict(schema=project.interface))
    assert "no label for 'square'" in project.notes[0]
    results = project.shown('7.png')
    discs = [xywh for xywh, (name, _) in saved(run, '7.png').items() if name == 'disc']
    assert sorted(pixels(r) for r in results if r['from_name'] == 'shape') == sorted(discs)
    project.submit('7.png', results)
    assert [answer['class'] for answer in answers(run)] == ['disc'] * len(discs)


@pytest.mark.parametrize(
    ('route', 'body', 'message'),
    [
        ('setup', dict(schema='<View'), 'not valid XML'),
        ('setup', dict(schema='<View><Text name="t" value="$t"/></View>'), 'needs an <Image>'),
        ('predict', dict(tasks=[1], label_config=INTERFACE), 'tasks'),
        ('webhook', dict(action='ANNOTATION_CREATED'), 'project'),
    ],
)
def test_a_bad_request_is_explained(project, route, body, message):
    response = project.client.post(route, json=body)
    assert response.status_code == 400
    assert message in response.json()['detail']


def test_a_bad_annotation_changes_nothing(project, run):
    broken = STAR | dict(id='other', value=dict(STAR['value'], x='left'))
    assert 'region other' in project.submit('7.png', [STAR, broken])[0]
    assert not answers(run)


def test_the_command_needs_its_token_and_saves_when_stopped(run, images):
    with (
        serving(run, images, printed := []) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=None) as client,
    ):
        assert client.get('health').json()['status'] == 'UP'
        assert client.get(client.base_url.join('/health')).status_code == 401
        Project(client).submit('7.png', [STAR])
    assert token_of(run) in address
    assert 'annotations may not be arriving' in printed[0]
    assert token_of(run) != token_of(images)
    assert saved(run, '7.png')[1, 2, 8, 9] == ('Star', Origin.DRAWN)


def test_the_command_refuses_a_folder_that_is_no_run(images, capsys):
    assert main(['serve', str(images), '--images', str(images), '--port', '0']) == 2
    assert 'no finished run' in capsys.readouterr().err
