import io
import json
import os
import secrets
import shutil
import socket
import subprocess
import time
import zipfile
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from mmcompletr import formats
from mmcompletr.annotations import Origin
from mmcompletr.formats.loading import load_labels
from mmcompletr.runs.reviews import apply_review
from mmcompletr.serve.label_studio import LOCAL_BACKEND
from tests.serve.backend import INTERFACE, pixels, region, saved, serving
from tests.session.made_up import World

pytestmark = [pytest.mark.consumers, pytest.mark.installs]

NO_CALLS_HOME = {
    'COLLECT_ANALYTICS': 'false',
    'LATEST_VERSION_CHECK': 'false',
    'FEATURE_FLAGS_OFFLINE': 'true',
    'SENTRY_DSN': '',
    'FRONTEND_SENTRY_DSN': '',
}
START_SECONDS = 600


@pytest.fixture(scope='module')
def api(installed, tmp_path_factory):
    """Start a server on loopback. Gives a function that gets from, or posts to, its API."""
    with socket.create_server(('127.0.0.1', 0)) as free:
        port = free.getsockname()[1]
    home, token = tmp_path_factory.mktemp('label-studio'), secrets.token_hex(20)

    def api(path, body=None):
        headers = {'Authorization': f'Token {token}', 'Content-Type': 'application/json'}
        data = None if body is None else json.dumps(body).encode()
        request = Request(f'http://127.0.0.1:{port}/api/{path}', data, headers)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return response.read()

    command = [
        *(installed('label-studio') / 'label-studio', 'start', '--no-browser', '--data-dir', home),
        *('--internal-host', '127.0.0.1', '--port', str(port)),
        *('--username', 'test@example.org', '--password', secrets.token_hex()),
        *('--user-token', token, '--enable-legacy-api-token'),
    ]
    environment = os.environ | NO_CALLS_HOME | LOCAL_BACKEND
    environment['LABEL_STUDIO_BASE_DATA_DIR'] = str(home)
    with subprocess.Popen(command, env=environment, cwd=home) as server:
        try:
            for _ in range(START_SECONDS):
                assert server.poll() is None, 'Label Studio stopped'
                with socket.socket() as knock:
                    if knock.connect_ex(('127.0.0.1', port)) == 0:
                        break
                time.sleep(1)
            yield api
        finally:
            server.terminate()


@pytest.fixture
def project(api, labels, tmp_path):
    """The id of a new project with our labelling interface, into which our file was imported."""
    formats.write(labels, tmp_path / 'out.json', 'label-studio')
    interface = (tmp_path / 'out.interface.xml').read_text()
    project = json.loads(api('projects', {'title': 'test', 'label_config': interface}))['id']
    report = api(f'projects/{project}/import', json.loads((tmp_path / 'out.json').read_text()))
    assert json.loads(report)['prediction_count'] == 3
    return project


def act(api, project, action, *tasks):
    """Use an action of the data manager, by default on all tasks."""
    chosen = {'all': False, 'included': tasks} if tasks else {'all': True, 'excluded': []}
    api(f'dm/actions?id={action}&project={project}', {'selectedItems': chosen})


def accept_predictions(api, project):
    act(api, project, 'predictions_to_annotations')


def rows(labels):
    boxes = labels.boxes
    for image, label, xywh in zip(boxes.image, boxes.label, boxes.xywh.tolist(), strict=True):
        yield labels.images[image].path, labels.class_names[label], *xywh


def test_import_accept_export_and_read_again(api, project, labels, assert_same_boxes, tmp_path):
    accept_predictions(api, project)
    (tmp_path / 'export.json').write_bytes(api(f'projects/{project}/export?exportType=JSON'))
    again = load_labels(tmp_path / 'export.json', tmp_path / 'photos')
    assert_same_boxes(rows(again))
    assert sorted(again.boxes.origin) == sorted(labels.boxes.origin)
    assert [image.file_name for image in again.images if image.complete] == ['empty.jpg']


def test_import_export_and_read_again_through_a_snapshot(api, project, assert_same_boxes, tmp_path):
    whole_predictions = {'serialization_options': {'predictions': {'only_id': False}}}
    snapshot = json.loads(api(f'projects/{project}/exports/', whole_predictions))['id']
    export = api(f'projects/{project}/exports/{snapshot}/download')
    (tmp_path / 'export.json').write_bytes(export)
    assert_same_boxes(rows(load_labels(tmp_path / 'export.json', tmp_path / 'photos')))


@pytest.mark.parametrize('kind', ['COCO', 'YOLO'])
def test_its_other_exports_are_read(api, project, assert_same_boxes, tmp_path, kind):
    accept_predictions(api, project)
    archive = api(f'projects/{project}/export?exportType={kind}&download_resources=false')
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path / 'export')
    assert_same_boxes(rows(load_labels(tmp_path / 'export', tmp_path / 'photos')))


def test_a_box_deleted_in_it_is_rejected(api, project, labels, tmp_path):
    formats.write(labels, tmp_path / 'run/completed.json')
    accept_predictions(api, project)
    answer = json.loads(api(f'projects/{project}/export?exportType=JSON'))[0]['annotations'][0]
    api(f'tasks/{answer["task"]}/annotations', {'result': answer['result'][1:]})
    (tmp_path / 'export.json').write_bytes(api(f'projects/{project}/export?exportType=JSON'))
    drawn = labels.replace(boxes=labels.boxes[labels.boxes.score == 1])
    reviewed = apply_review(
        drawn, tmp_path / 'export.json', tmp_path / 'photos', run=tmp_path / 'run'
    )
    assert reviewed.rejected.xywh.tolist() == [[0, 0, 40, 30]]
    assert reviewed.labels.boxes.xywh[:, 0].tolist() == [150, 250.25]
    assert reviewed.complete_classes.any(axis=1).tolist() == [False, False, True]


def test_serve_predicts_for_it_and_learns_from_it(api, finished_run, tmp_path):
    run = shutil.copytree(finished_run.out, tmp_path / 'run')
    project = json.loads(api('projects', {'title': 'served', 'label_config': INTERFACE}))['id']
    names = ['0.png', 'absent.png', '7.png']
    api(f'projects/{project}/import', [{'picture': f'/data/local-files/?d={n}'} for n in names])

    with serving(run, finished_run.images) as address:
        backend = json.loads(
            api('ml/', {'project': project, 'url': address, 'title': 'mmcompletr'})
        )
        assert backend['readable_state'] == 'Connected'
        act(api, project, 'retrieve_tasks_predictions')
        predictions = json.loads(api(f'predictions/?project={project}'))
        predictions.sort(key=lambda prediction: prediction['task'])
        for name, prediction in zip(['0.png', '7.png'], predictions, strict=True):
            assert set(map(pixels, prediction['result'])) == set(saved(run, name))

        deleted, *kept = predictions[1]['result']
        results = [*kept, region('Star', (1, 2, 8, 9))]
        api(f'tasks/{predictions[1]["task"]}/annotations', {'result': results})
        api(f'ml/{backend["id"]}/train', {})
        labels = saved(run, '7.png')
        assert pixels(deleted) not in labels
        assert labels[1, 2, 8, 9] == ('Star', Origin.DRAWN)
        assert {labels[pixels(result)][1] for result in kept} == {Origin.ACCEPTED}

        act(api, project, 'predictions_to_annotations', predictions[0]['task'])
    assert Origin.COMPLETED not in {
        saved(run, '0.png')[pixels(r)][1] for r in predictions[0]['result']
    }


def test_a_project_that_imported_our_export_gets_fresh_boxes(api, tmp_path):
    """The import makes `mmcompletr` the project's model, so the backend must have that name."""
    run = World(images=2).write_run(tmp_path)
    labels = load_labels(run / 'completed.json', tmp_path / 'photos')
    formats.write(labels, tmp_path / 'out.json', 'label-studio')
    interface = (tmp_path / 'out.interface.xml').read_text()
    project = json.loads(api('projects', {'title': 'imported', 'label_config': interface}))['id']
    api(f'projects/{project}/import', json.loads((tmp_path / 'out.json').read_text()))

    with serving(run, tmp_path / 'photos') as address:
        api('ml/', {'project': project, 'url': address, 'title': 'mmcompletr'})
        versions = []
        for _ in range(2):
            task = json.loads(api(f'projects/{project}/next/'))
            (prediction,) = task['predictions']
            versions.append(prediction['model_version'])
            api(f'tasks/{task["id"]}/annotations', {'result': prediction['result'][1:]})
    assert [version.rpartition(' ')[2] for version in versions] == ['#0', '#1']
