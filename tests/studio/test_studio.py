import json
import shutil
import time

import numpy as np
import pytest
from filelock import FileLock
from mmcompletr.labeling.review.journal import AuditPlan, Journal
from starlette.testclient import TestClient

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.apis import Session
from mmcompletr.labeling.audit import Region
from mmcompletr.labeling.review import apply_review, keep_review
from mmcompletr.labeling.review.decisions import NamedBox
from mmcompletr.serve.studio.app import build_app
from mmcompletr.serve.studio.scouting import Scouting
from mmcompletr.serve.studio.studio import Studio
from tests.shapes import small_default, write_labels, write_scenes


@pytest.fixture(autouse=True)
def no_scout(monkeypatch):
    monkeypatch.setattr(Scouting, 'want', lambda *_: None)


@pytest.fixture
def opened(photos, tmp_path):
    return lambda **options: Studio(tmp_path / 'photos', tmp_path / 'run', **options)


def saying(file_name, *boxes, verdict='accepted', **more):
    named = [{'class': name, 'bbox': list(bbox), 'verdict': verdict} for name, *bbox in boxes]
    return dict(file_name=file_name, boxes=named, **more)


def exported(studio, added=False):
    return formats.read(studio.folder.root / studio.export('coco', None, added)['labels'])


def sheet(studio, name):
    return studio.view([name], [], '')['sheets'][0]


def wait_for_the_trainer(studio, or_until=lambda: False):
    """Asks for the status again and again, as the page does."""
    while (status := studio.view([], [], ''))['training'] and not or_until():
        time.sleep(0.2)
    return status


def test_it_trains_in_the_background_and_keeps_what_is_drawn_meanwhile(
    opened, photos, tiny_backbone, tmp_path, monkeypatch, pytestconfig
):
    monkeypatch.chdir(pytestconfig.rootpath)  # from where the trainer imports the gate
    (tmp_path / 'photos/broken.png').write_text('not a picture')
    reached, lock = tmp_path / 'reached', tmp_path / 'gate.lock'
    gate = dict(type='GateHook', reached=str(reached), lock=str(lock))
    more = f"""custom_imports = dict(imports=[*_base_.custom_imports.imports, 'tests.studio.gate'])
default_hooks = dict(gate={gate})"""
    config = small_default(tiny_backbone, tmp_path / 'small.py', epochs=1, samples=80, more=more)
    named = NamedBox.all_of(photos.boxes[:9], photos.class_names)
    with opened(config=config) as studio:
        studio.edit([saying('0.png', *((box.class_name, *box.xywh) for box in named))])
        with FileLock(lock):
            studio.train()
            assert wait_for_the_trainer(studio, or_until=reached.exists)['training']
            studio.edit([saying('3.png', ('dot', 4, 0, 2, 2))])
        status = wait_for_the_trainer(studio)
        assert (status['trained'], status['problem']) == (True, '')
        assert 'broken.png' in status['notes'][0]
        assert not status['unsearched']
        assert 'kept' in {row['kind'] for row in sheet(studio, '1.png')['rows']}

        write_scenes(tmp_path / 'photos/later', images=1, seed=1)
        studio.rescan()
        studio.train(only_admit=True)
        assert wait_for_the_trainer(studio)['problem'] == ''
        assert 'kept' in {row['kind'] for row in sheet(studio, 'later/0.png')['rows']}
        with pytest.raises(InputError, match='in use by `studio`'):
            Session(tmp_path / 'run')

    completed = formats.read(tmp_path / 'run/completed.json')
    assert len(completed.images) == 5
    own = completed.boxes[completed.boxes.origin == 0]
    assert np.sum(np.array(completed.class_names)[own.label] == 'dot') == 1
    assert len(own) == 10


def test_a_run_keeps_no_claim_on_edits_made_since_it_read_the_journal(opened, photos, tmp_path):
    with opened() as studio:
        studio.edit([saying('0.png', ('dot', 1, 1, 5, 5))])
        reviewed = apply_review(photos, None, run=tmp_path / 'run')
        studio.edit([saying('1.png', ('dot', 1, 1, 5, 5))])
        keep_review(reviewed, tmp_path / 'run')
    with opened() as studio:
        assert len(exported(studio).boxes) == 2


def test_given_labels_are_corrected_remembered_and_left_as_they_are(opened, photos, tmp_path):
    given = photos.select_images(np.arange(4) == 1)
    path = write_labels(given, tmp_path / 'labels.json')
    before, (first, *_) = path.read_bytes(), NamedBox.all_of(given.boxes, given.class_names)
    with opened(labels=[path]) as studio:
        assert len(sheet(studio, '1.png')['rows']) == 9
        studio.edit([saying('1.png', (first.class_name, *first.xywh), verdict='rejected')])
        studio.edit([saying('2.png', ('dot', 1, 1, 5, 5)), saying('3.png', complete=True)])
    with opened() as studio:
        labels = exported(studio)
    assert [image.file_name for image in labels.images] == ['1.png', '2.png', '3.png']
    assert np.bincount(labels.boxes.image).tolist() == [8, 1]
    assert [category.id for category in labels.categories] == [7, 3, 8]
    assert path.read_bytes() == before


def test_a_trained_run_refuses_other_labels(finished_run, tmp_path):
    other = write_labels(finished_run.truth, tmp_path / 'other.json')
    with pytest.raises(InputError, match='was trained on other boxes'):
        Studio(finished_run.images, finished_run.out, labels=[other])
    Session(finished_run.out).close()  # the folder is free again


def test_a_look_at_the_audit_does_not_fix_the_labels_that_it_starts_from(finished_run, tmp_path):
    run = shutil.copytree(finished_run.out, tmp_path / 'run')
    with Studio(finished_run.images, run) as studio:
        for name in ('0.png', '1.png'):
            studio.next_region()
            studio.edit([saying(name, complete=True)])
            region = studio.next_region()
            studio.report(Region(region['sheets'][0]['name'], region['bbox']), [])
    plans = Journal(run / 'answers.jsonl').all(AuditPlan)
    assert [list(plan.decisions) for plan in plans] == [[], ['0.png']]


def test_a_box_on_a_new_photo_never_moves_to_its_namesake(finished_run, tmp_path):
    run = shutil.copytree(finished_run.out, tmp_path / 'run')
    images = shutil.copytree(finished_run.images, tmp_path / 'images')
    write_scenes(images / 'later', images=1, seed=1)
    for name in ('later/0.png', '1.png'):
        with Studio(images, run) as studio:
            studio.edit([saying(name, ('dot', 1, 1, 5, 5))])
    with Studio(images, run) as studio:
        labels = exported(studio)
    dots = labels.boxes[labels.boxes.label == labels.class_names.index('dot')]
    assert sorted(labels.images[i].file_name for i in dots.image) == ['1.png', 'later/0.png']


def test_a_review_of_a_new_photo_never_moves_to_its_namesake(finished_run, tmp_path):
    run = shutil.copytree(finished_run.out, tmp_path / 'run')
    images = shutil.copytree(finished_run.images, tmp_path / 'images')
    write_scenes(images / 'later', images=1, seed=1)
    entry = saying('later/0.png', ('disc', 1, 1, 5, 5))
    with Studio(images, run) as studio:
        studio.edit([entry])
    review = tmp_path / 'review.json'
    review.write_text(json.dumps(dict(mmcompletr_review=1, images=[entry, saying('1.png')])))
    reviewed = apply_review(formats.read(finished_run.labels), review, run=run)
    assert [1, 1, 5, 5] not in reviewed.labels.boxes.xywh.tolist()
    assert 'later/0.png' in reviewed.decisions


def test_a_declaration_is_told_from_single_verdicts_after_a_restart(opened):
    with opened() as studio:
        studio.edit([saying('0.png', ('dot', 1, 1, 5, 5))])
        studio.edit([saying('0.png', ('dot', 9, 9, 5, 5), complete=True)])
    with opened() as studio:
        assert [box['vouched'] for box in sheet(studio, '0.png')['entry']['boxes']] == [False, True]


def test_a_class_is_renamed_in_its_place_and_removed_only_if_empty(opened):
    with opened() as studio:
        studio.edit([saying('0.png', ('dsic', 1, 1, 5, 5), ('square', 9, 9, 5, 5))])
        studio.classes.add(['spare'])
        studio.rename_class('dsic', 'disc')
        studio.rename_class('spare', None)
        with pytest.raises(InputError, match='still has boxes'):
            studio.rename_class('disc', None)
        labels = exported(studio)
    assert labels.class_names == ('disc', 'square')
    assert labels.boxes.xywh[np.argsort(labels.boxes.label), 0].tolist() == [1, 9]


@pytest.mark.parametrize('format', formats.FORMATS)
def test_each_format_is_exported_with_a_split(opened, format, tmp_path):
    with opened() as studio:
        studio.edit([saying(f'{i}.png', ('dot', 10, 10, 50, 50)) for i in range(4)])
        told = studio.export(format, 0.25, True)
    assert [(split['name'], split['boxes']) for split in told['splits']] == [
        ('train', [3]),
        ('val', [1]),
    ]
    assert len(formats.read(tmp_path / told['labels'], tmp_path / 'photos').boxes) == 4


@pytest.mark.parametrize(
    ('entry', 'said'),
    [
        (saying('../labels.json', ('dot', 1, 1, 5, 5)), 'There is no photo'),
        (saying('0.png', ('dot', 500, 1, 5, 5)), 'wholly outside'),
        (saying('0.png', ('dot', 1, 1, -5, 5)), 'bbox must be'),
        (saying('0.png', (' ', 1, 1, 5, 5)), 'class'),
        (saying('0.png', ('dot', 1, 1, 5, 5), verdict='maybe'), 'verdict must be'),
    ],
)
def test_a_bad_edit_is_refused_whole(opened, entry, said):
    with opened() as studio:
        client = TestClient(build_app(studio), headers={'X-Run': studio.key})
        reply = client.post('/api/edit', json=dict(entries=[saying('1.png', complete=True), entry]))
        assert (reply.status_code, said in reply.json()['detail']) == (400, True)
        assert not studio.folder.journal.exists()


def test_only_listed_photos_are_served_and_only_to_this_runs_page(opened, tmp_path):
    (tmp_path / 'photos/broken.png').write_text('not a picture')
    with opened() as studio:
        client, listing = TestClient(build_app(studio)), studio.photos.listing
        pictures = (f'/picture?of={listing}&side=64&position={n}' for n in (0, 4, 5, -1))
        assert [client.get(url).status_code for url in pictures] == [200, 400, 404, 404]
        assert 'is not an image' in sheet(studio, 'broken.png')['error']
        edit = dict(entries=[saying('0.png', complete=True)])
        assert client.post('/api/edit', json=edit, headers={'X-Run': 'other'}).status_code == 409


def test_a_training_that_fails_says_why_and_leaves_the_boxes(opened, tmp_path):
    with opened(config=tmp_path / 'missing.py') as studio:
        studio.edit([saying('0.png', ('dot', 1, 1, 5, 5))])
        studio.train()
        status = wait_for_the_trainer(studio)
        assert 'missing.py' in status['problem']
        assert not status['trained']
        assert len(exported(studio).boxes) == 1


def test_a_folder_without_photos_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(InputError, match='holds no image'):
        Studio(tmp_path, tmp_path / 'run')
    assert not (tmp_path / 'run').exists()
