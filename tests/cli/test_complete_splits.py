"""`complete` on datasets with splits."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from mmcompletr import formats
from mmcompletr.annotations import Boxes, Origin
from mmcompletr.annotations.sampling import sample
from mmcompletr.apis import complete
from mmcompletr.apis.configs import load_config
from mmcompletr.formats.loading import load_labels

STORED = Path(__file__).parents[1] / 'release/stored'
BRIEF = "_base_ = 'tiny.py'\ntrain_dataloader = dict(sampler=dict(min_samples=8, max_samples=8))"


@pytest.fixture
def given(tmp_path, monkeypatch):
    """The stored tiny labels, with their first image in validation."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / 'work'))
    Path('brief.py').write_text(BRIEF)
    labels = load_labels('labels.json', 'images')
    first, *others = labels.images
    return labels.replace(images=(replace(first, split='val'), *others))


def completed(labels, **options):
    return complete(labels, 'images', 'out', config='brief.py', threshold=0, **options)


def origins_in_validation(labels):
    return set(labels.boxes.origin[labels.held_out[labels.boxes.image]])


def test_a_zipped_yolo_set_keeps_its_split_and_added_boxes_there_are_told(given):
    formats.write(given, Path('set'), 'yolo')
    result = completed(
        shutil.make_archive('set', 'zip', 'set'), to='yolo', val=0.6, only_train=False
    )
    written = load_labels('out/completed-yolo')
    validation = [image.file_name for image in written.images if image.split == 'val']
    assert given.images[0].file_name in validation
    assert len(validation) == round(0.6 * len(given.images)) > 1
    assert Origin.COMPLETED in origins_in_validation(written)
    assert any('of validation or test' in note for note in result.notes)
    assert any(f'data={Path("out/completed-yolo/data.yaml")}' in note for note in result.notes)
    detectors_set = load_config('out/detector.py').train_dataloader.dataset
    trained_on = sample(load_labels(detectors_set.ann_file), **detectors_set.sampling)
    assert len(trained_on.images) == len(given.images) - len(validation)


@pytest.mark.parametrize(('people', 'origin'), [(1, Origin.DRAWN), (2, Origin.FUSED)])
def test_by_default_validation_is_neither_learned_from_nor_added_to(given, people, origin):
    files = [Path(f'{name}.json') for name in ('ann', 'bo')[:people]]
    for file in files:
        formats.write(given, file)
    result = completed(files)
    written = load_labels('out/completed.json')
    assert {image.id: image.split for image in written.images} == {
        i.id: i.split for i in given.images
    }
    assert origins_in_validation(written) == {origin}
    assert written.held_out[written.boxes.image].sum() == (given.boxes.image == 0).sum()
    assert len(result.accepted)

    # Other boxes in validation change nothing that was learned.
    model = Path('out/model.safetensors').read_bytes()
    more = given.replace(boxes=Boxes.concatenate([given.boxes, Boxes.of([1, 1, 9, 9])]))
    formats.write(more, files[0])
    shutil.rmtree('out')
    completed(files)
    assert Path('out/model.safetensors').read_bytes() == model


def test_a_run_goes_on_without_a_photo_that_is_held_back(given):
    Path('images', missing := given.images[-1].file_name).unlink()
    result = completed('labels.json', skip_missing=True)
    assert [image.file_name for image in result.completed.images] == [
        image.file_name for image in given.images[:-1]
    ]
    assert any(f'such as {missing}' in note for note in result.notes)
