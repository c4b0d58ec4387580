import csv
import io
import json
import shutil
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from filelock import FileLock

from mmcompletr import formats
from mmcompletr.annotations import InputError, Origin
from mmcompletr.annotations.outlines import Outline
from mmcompletr.apis import Session
from mmcompletr.cli.main import main
from mmcompletr.formats.digests import file_digest
from mmcompletr.runs.detection_log import DetectionLog
from tests.outlines.stand_in import stand_in_for_sam
from tests.session.made_up import World
from tests.shapes import write_labels, write_scenes
from tests.studio.served import Client, drawing, on


def exported(page, added=False):
    folder = page('export', format='coco', added=added)['folder']
    return formats.read(Path(folder, 'labels.json'))


def wait_for_the_trainer(page, or_until=lambda: False):
    while (status := page.view())['training'] and not or_until():
        time.sleep(0.2)
    return page.view() if not status['training'] else status


def test_it_trains_in_the_background_and_keeps_what_is_said_meanwhile(
    opened, photos, config, tmp_path
):
    (tmp_path / 'photos/broken.png').write_text('not a picture')
    reached, lock = tmp_path / 'reached', tmp_path / 'gate.lock'
    gate = dict(type='GateHook', reached=str(reached), lock=str(lock))
    more = f"""custom_imports = dict(imports=[*_base_.custom_imports.imports, 'tests.studio.gate'])
default_hooks = dict(gate={gate})"""
    config.write_text(config.read_text() + more)
    first = zip(photos.boxes.label[:9], photos.boxes.xywh[:9].tolist(), strict=True)
    with opened(config=config) as studio:
        page = Client(studio)
        page.say(*(drawing('0.png', photos.class_names[label], *bbox) for label, bbox in first))
        with FileLock(lock):
            page('train')
            assert wait_for_the_trainer(page, or_until=reached.exists)['training']
            page.say(drawing('3.png', 'dot', 4, 0, 2, 2))
            page.say({'type': 'rename_class', 'class': 'disc', 'name': 'coin'})
        status = wait_for_the_trainer(page)
        assert (status['trained'], status['failed'], status['unsearched']) == (True, False, 0)
        assert 'broken.png' in status['notes'][0]
        assert page.boxes('1.png', 'added')

        write_scenes(tmp_path / 'photos/later', images=1, seed=1)
        page('photos', rescan=True)
        assert not page.view('later/0.png')['sheets'][0]['searched']
        page('search')
        assert not wait_for_the_trainer(page)['failed']
        assert page.boxes('later/0.png', 'added')
        with pytest.raises(InputError, match='in use by `studio`'):
            Session(tmp_path / 'run')

    completed = formats.read(tmp_path / 'run/completed.json')
    assert len(completed.images) == 5
    assert sorted(completed.class_names) == ['coin', 'dot', 'square']
    assert np.sum(completed.boxes.origin == 0) == 10


def test_a_training_that_fails_says_why_and_leaves_the_boxes(opened, photos, tmp_path):
    with opened(config=tmp_path / 'missing.py') as studio:
        page = Client(studio)
        page.say(drawing('0.png', 'dot', 1, 1, 5, 5))
        page('train')
        status = wait_for_the_trainer(page)
        assert (status['trained'], 'missing.py' in status['notes'][0]) == (False, True)
        assert len(exported(page).boxes) == 1


def test_given_labels_are_corrected_remembered_and_left_as_they_are(opened, photos, tmp_path):
    path = write_labels(photos.select_images(np.arange(4) == 1), tmp_path / 'labels.json')
    before = path.read_bytes()
    with opened(labels=[path]) as studio:
        page = Client(studio)
        page.say(on('1.png', page.boxes('1.png', 'given')[0], 'reject'))
        page.say(drawing('2.png', 'dot', 1, 1, 5, 5), dict(type='complete', photo='3.png'))
    with opened() as studio:
        labels = exported(Client(studio))
    assert [image.file_name for image in labels.images] == ['1.png', '2.png', '3.png']
    assert np.bincount(labels.boxes.image).tolist() == [8, 1]
    assert [category.id for category in labels.categories] == [7, 3, 8]
    assert path.read_bytes() == before


def test_a_trained_run_refuses_other_labels(world, opened, tmp_path):
    with pytest.raises(InputError, match='other boxes'):
        opened(labels=[write_labels(world.truth, tmp_path / 'other.json')])
    Session(tmp_path / 'run').close()  # the folder is free again


def test_a_save_that_was_broken_is_made_up_for(world, opened, tmp_path, monkeypatch):
    def fill_the_disk(*_, **__):
        raise OSError('No space left on device')

    studio = opened()
    Client(studio).say(drawing('0.png', 'fig', 1, 1, 5, 5))
    with monkeypatch.context() as patch:
        patch.setattr('mmcompletr.apis.results.publish', fill_the_disk)
        with pytest.raises(OSError, match='No space'):
            studio.close()
    opened().close()
    assert [1, 1, 5, 5] in formats.read(tmp_path / 'run/completed.json').boxes.xywh.tolist()


def test_boxes_follow_the_content_of_their_photo(world, opened, tmp_path):
    folder = tmp_path / 'photos'
    with opened() as studio:
        page = Client(studio)
        page.say(*(drawing(name, 'fig', 1, 1, 5, 5) for name in ('0.png', '1.png')))
        (folder / '0.png').rename(folder / 'first.png')
        shutil.copy(write_scenes(tmp_path / 'other', images=1).images[0].path, folder / '1.png')
        page('photos', rescan=True)
        assert len(page.boxes('first.png', 'drawn')) == 1
        status = page.view('1.png')
        assert (status['sheets'][0]['boxes'], status['unsearched']) == ([], 1)
        assert 'Set aside 1 photo' in status['notes'][0]


def test_each_export_has_its_own_folder_and_a_download(world, opened):
    with opened() as studio:
        page = Client(studio)
        told = [page('export', format='yolo', added=added, val=0.3) for added in (True, False)]
        archives = [page.http.get(f'/download/{each["name"]}').content for each in told]
        assert page.http.get('/download/findings').status_code == 400
    for each, content in zip(told, archives, strict=True):
        archive = zipfile.ZipFile(io.BytesIO(content))
        rows = archive.read(f'{each["name"]}/counts.csv').decode().splitlines()[1:]
        counts = np.sum([list(map(int, row.split(',')[1:])) for row in rows], axis=0)
        assert [split['name'] for split in each['splits']] == ['train', 'val']
        assert counts.tolist() == np.sum([s['boxes'] for s in each['splits']], axis=0).tolist()
        assert any(archive.read(name).startswith(b'\x89PNG') for name in archive.namelist())
    assert told[0]['splits'] != told[1]['splits']


def test_an_edit_that_changes_many_boxes_elsewhere_is_told(world, opened):
    with opened() as studio:
        page = Client(studio)
        before = studio.session.labels.boxes
        page.say(*(on('0.png', box, 'reject') for box in page.boxes('0.png', 'added')))
        text, after = page.view()['shift']['text'], studio.session.labels.boxes
    assert f'took away {len(np.setdiff1d(before.id[before.image > 0], after.id))}.' in text


def test_a_removed_class_is_not_told_as_something_learned(world, opened):
    with opened() as studio:
        (owner := Client(studio)).say({'type': 'remove_class', 'class': 'pear'})
        assert owner.view()['shift'] is None


def test_the_runs_outlines_are_shown_and_exported(world, opened, monkeypatch):
    stand_in_for_sam(monkeypatch)
    with opened() as studio:
        page = Client(studio)
        box = page.boxes('0.png', 'given')[0]
        found = page('outline', photo='0.png', box=box['bbox'])
        page.say(on('0.png', box, 'move', to=box['bbox'], segmentation=found['segmentation']))
        labels = exported(page, added=True)
    outlined = np.array([bool(Outline.of(extra)) for extra in labels.boxes.extra])
    assert outlined[labels.boxes.origin == Origin.COMPLETED].any()
    with opened() as studio:
        assert any('outline' in box for box in Client(studio).boxes('0.png', 'added'))


def objects_in(folder):
    with Path(folder, 'objects.csv').open(encoding='utf-8-sig') as file:
        return list(csv.DictReader(file))


def test_bare_photos_lead_to_sizes_in_real_units(opened, photos, monkeypatch):
    stand_in_for_sam(monkeypatch)
    name, bbox = photos.images[0].file_name, photos.boxes.xywh[0].tolist()

    def measured(page):
        (row,) = objects_in(page('export', format='coco', added=False)['folder'])
        return row['unit'], row['measured_on'], float(row['length'])

    with opened(pixel_size='0.5 mm') as studio:
        (page := Client(studio)).say(drawing(name, 'disc', *bbox))
        assert measured(page) == ('mm', 'box', max(bbox[2:]) / 2)
    with opened(outlines=True) as studio:
        assert measured(Client(studio))[:2] == ('mm', 'outline')


def test_a_trained_run_takes_a_pixel_size_and_keeps_it(world, opened, tmp_path):
    with opened(pixel_size='2 cm'):
        assert {row['unit'] for row in objects_in(tmp_path / 'run')} == {'cm'}
    with opened() as studio:
        Client(studio).say(drawing('0.png', 'fig', 1, 1, 3, 4))
    assert ('48', 'cm') in {(row['area'], row['unit']) for row in objects_in(tmp_path / 'run')}


def test_a_bad_pixel_size_is_refused_before_anything_is_written(photos, tmp_path, capsys):
    command = ['studio', tmp_path / 'photos', '--out', tmp_path / 'run', '--port', 0]
    assert main([*map(str, command), '--pixel-size', 'big']) == 2
    assert 'The pixel size must be' in capsys.readouterr().err
    assert not (tmp_path / 'run').exists()


def test_a_search_is_shown_and_asked_about_while_it_goes_on(opened, tmp_path, monkeypatch):
    (world := World(images=2)).write_photos(tmp_path / 'photos')
    working = SimpleNamespace(running=True, progress='Detecting', problem='', stop=lambda: None)
    monkeypatch.setattr('mmcompletr.serve.studio.studio.Training', lambda *_: working)
    found = world.findings.detections[world.findings.detections.image == 1]
    with opened() as studio:
        page = Client(studio)
        page.say(drawing('0.png', 'pear', 1, 1, 5, 5), drawing('0.png', 'fig', 9, 1, 5, 5))
        page('train')
        page.say({'type': 'remove_class', 'class': 'pear'})
        log = DetectionLog(studio.session.folder.detections)
        log.write(file_digest(tmp_path / 'photos/1.png'), found)
        shown = page.boxes('1.png', 'suggested', 'candidate')
        assert {box['class'] for box in shown} == {'fig'}
        assert {photo for photo, _ in page.questions()} == {'1.png'}


def test_a_prediction_is_corrected_and_audited_but_not_trained(world, opened, tmp_path):
    record = json.loads((path := tmp_path / 'run/run.json').read_text())
    path.write_text(json.dumps(record | dict(command='predict')))
    with opened() as studio:
        page = Client(studio)
        dealt = page('region')
        page.say(
            dict(type='report', photo=dealt['sheet']['name'], region=dealt['region'], objects=[])
        )
        status = page.view()
        assert (status['trains'], status['quality']['regions']) == (False, 1)
        assert 'no model' in page.post('train').text
    assert (tmp_path / 'run/totals.csv').exists()


@pytest.mark.parametrize(
    ('event', 'said'),
    [
        (drawing('../labels.json', 'dot', 1, 1, 5, 5), 'no image'),
        (drawing('0.png', 'dot', 500, 1, 5, 5), 'outside'),
        (drawing('0.png', 'dot', 1, 1, -5, 5), 'bbox'),
        (drawing('0.png', ' ', 1, 1, 5, 5), 'class'),
    ],
)
def test_a_bad_step_is_refused_whole(opened, photos, event, said):
    with opened() as studio:
        reply = Client(studio).post('record', events=[dict(type='complete', photo='1.png'), event])
        assert (reply.status_code, said in reply.json()['detail']) == (400, True)
        assert not studio.session.log.events


def test_only_listed_photos_are_served_and_only_to_this_runs_page(opened, photos, tmp_path):
    (tmp_path / 'photos/broken.png').write_text('not a picture')
    write_scenes(tmp_path / 'private', images=1)
    with opened() as studio:
        page = Client(studio)
        names = map(json.dumps, ('0.png', 'broken.png', '../private/0.png', 7))
        replies = (page.http.get('/picture', params=dict(photo=name, side=64)) for name in names)
        assert [reply.status_code for reply in replies] == [200, 400, 400, 400]
        assert 'is not an image' in page.view('broken.png')['sheets'][0]['error']
        page.http.headers['X-Run'] = 'other'
        assert page.post('team').status_code == 409


def test_a_folder_without_photos_is_refused_and_nothing_is_written(opened, tmp_path):
    (tmp_path / 'photos').mkdir()
    with pytest.raises(InputError, match='holds no image'):
        opened()
    assert not (tmp_path / 'run').exists()
