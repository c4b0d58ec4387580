"""Properties of all formats."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError, Origin
from mmcompletr.formats.loading import load_labels

seeded = settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
AWKWARD = ['pear', 'no', '007', '=A1', "'-x", 'a, "b"; c', '<&>', 'груша 梨', 'a: b', '#1', '1,5']
names = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=4, unique=True)
FILE_NAMES = ['a.jpg', 'sub/a.jpg', 'sub/deep/b.1.PNG', 'ä 梨.jpg', '50%20&#?.jpg', '-1.tif']
splits = st.sampled_from(['train', 'val', 'test'])


@st.composite
def datasets(draw):
    file_names = draw(st.lists(st.sampled_from(FILE_NAMES), min_size=1, unique=True))
    classes, annotators = draw(names), draw(names | st.just([]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.integers(1, 12))
    sizes = rng.integers(50, 8000, (len(file_names), 2))
    image = rng.integers(len(file_names), size=count)
    start = rng.uniform(0, 0.5, (count, 2)) * sizes[image]
    sides = rng.uniform(0.05, 0.49, (count, 2)) * sizes[image]
    boxes = Boxes.of(
        np.c_[start, sides].round(draw(st.sampled_from([0, 2, 15]))),
        image=image,
        label=rng.integers(len(classes), size=count),
        annotator=rng.integers(-1, len(annotators), size=count),
        score=rng.random(count),
        origin=rng.integers(len(Origin), size=count),
        crowd=rng.random(count) < 0.2,
    )
    complete = [i not in image and rng.random() < 0.5 for i in range(len(file_names))]
    return Annotations(
        images=tuple(
            Image(i + 1, name, *sizes[i].tolist(), complete[i], split=draw(splits))
            for i, name in enumerate(file_names)
        ),
        categories=tuple(Category(i + 1, name) for i, name in enumerate(classes)),
        boxes=boxes,
        annotators=tuple(annotators),
        views=frozenset((i, 0) for i in range(len(file_names)) if annotators and complete[i]),
    )


def there_and_back(labels, format):
    with tempfile.TemporaryDirectory() as folder:
        formats.write(labels, Path(folder, 'out'), format)
        return load_labels(Path(folder, 'out'))


def described(labels):
    """What is said of each box, and its coordinates, in the order of the distinct scores."""
    boxes = labels.boxes[np.argsort(labels.boxes.score)]
    authors = [*labels.annotators, None]
    facts = [
        (labels.images[i].file_name, labels.images[i].size, labels.class_names[c], authors[who])
        for i, c, who in zip(boxes.image, boxes.label, boxes.annotator, strict=True)
    ]
    return (facts, boxes.score.tolist(), boxes.origin.tolist(), boxes.crowd.tolist()), boxes.xywh


@pytest.mark.parametrize('format', formats.FORMATS)
@seeded
@given(labels=datasets())
def test_write_then_read_gives_the_same_boxes(format, labels):
    again = there_and_back(labels, format)
    (facts, xywh), (facts_again, xywh_again) = described(labels), described(again)
    assert facts_again == facts
    exact = format == 'coco' or (xywh == xywh.round(2)).all()
    np.testing.assert_allclose(xywh_again, xywh, rtol=0, atol=0 if exact else 1e-6)
    listed = {image.file_name: image.split for image in labels.images}
    assert {image.file_name: image.split for image in again.images}.items() <= listed.items()
    if format != 'cvat':
        assert {image.file_name for image in again.images if image.complete} == {
            image.file_name for image in labels.images if image.complete
        }
    if format in ('coco', 'csv', 'label-studio'):
        assert again.viewers_by_image() == labels.viewers_by_image()


@pytest.mark.parametrize('format', ['coco', 'cvat', 'csv', 'label-studio'])
@pytest.mark.parametrize('name', [' a.jpg', 'a\nb.jpg', 'a\r\n\tb.jpg', 'a.jpg '])
def test_spaces_and_line_breaks_stay_in_a_name(format, name):
    labels = Annotations((Image(1, name, 9, 9),), (Category(1, 'pear'),), Boxes.of([1, 2, 3, 4]))
    assert [image.file_name for image in there_and_back(labels, format).images] == [name]


def test_losses_are_told(put, coco):
    box = {'bbox': [1, 2, 3, 4], 'iscrowd': 1, 'segmentation': [[1, 2, 4, 2, 4, 6]]}
    empty = {'file_name': 'b.jpg', 'complete': True, 'seen_by': ['ann']}
    labels = load_labels(put('a.json', coco(box, images=['a.jpg', empty])))
    assert formats.write(labels, Path('out.xml'), 'cvat') == [
        'CVAT XML cannot hold crowd flags (1 box).',
        'CVAT XML cannot hold empty answers (1 answer).',
        'CVAT XML cannot hold checked-and-empty marks (1 image).',
    ]
    assert formats.write(labels, Path('out.json')) == []


def slots(node):
    """Each (container, key) in parsed JSON."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


@pytest.mark.parametrize(
    ('format', 'file'), [('coco', 'out'), ('label-studio', 'out'), ('yolo', 'out/mmcompletr.json')]
)
def test_no_wrong_value_anywhere_in_json_gives_a_traceback(put, coco, format, file):
    box = {'bbox': [1, 2, 3, 4], 'attributes': {'annotator': 'ann', 'rotation': 0}, 'ignore': 0}
    source = coco(box, images=[{'file_name': 'a.jpg', 'seen_by': ['bo']}])
    formats.write(load_labels(put('a.json', source)), Path('out'), format)
    data = json.loads(Path(file).read_text())
    if format == 'label-studio':
        data.append({'data': {'image': 'b.jpg'}, 'annotations': [{'completed_by': 1}]})
        data[1]['annotations'][0].update(json.loads(json.dumps(data[0]['predictions'][0])))
    outcomes = set()
    for container, key in list(slots(data)):
        right = container[key]
        for container[key] in (None, 'x', -1, 10**400, float('nan'), [[]], {'a': {}}):
            put(file, data)
            outcome = 'refused'
            with suppress(InputError):
                labels = load_labels('out', format=format)
                for to in ('coco', 'label-studio', 'cvat'):
                    formats.write(labels, Path(to), to)
                outcome = 'converted'
            outcomes.add(outcome)
        container[key] = right
    assert outcomes == {'refused', 'converted'}
