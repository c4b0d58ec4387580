import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from mmcompletr import formats
from mmcompletr.annotations import Image
from mmcompletr.formats.images import load_image, measure_image

pytestmark = pytest.mark.consumers
ODD = Path(__file__).parents[1] / 'formats/odd_files'


def probe(programs, script, *arguments, **environment):
    command = [programs / 'python', Path(__file__).parent / 'probes' / script, *arguments]
    printed = subprocess.check_output(command, env=os.environ | environment, text=True)
    return json.loads(printed.splitlines()[-1])


def test_pycocotools(labels, assert_same_boxes, tmp_path):
    from pycocotools.coco import COCO

    formats.write(labels, tmp_path / 'out.json')
    coco = COCO(tmp_path / 'out.json')
    assert_same_boxes(
        (
            coco.imgs[box['image_id']]['file_name'],
            coco.cats[box['category_id']]['name'],
            *box['bbox'],
        )
        for box in coco.anns.values()
    )


def test_mmdetection(labels, assert_same_boxes, tmp_path):
    from mmdet.datasets import CocoDataset

    formats.write(labels, tmp_path / 'out.json')
    dataset = CocoDataset(
        ann_file=str(tmp_path / 'out.json'),
        data_prefix={'img': ''},
        metainfo={'classes': labels.class_names},
    )
    assert_same_boxes(
        (image['img_path'], labels.class_names[box['bbox_label']], x, y, right - x, bottom - y)
        for image in map(dataset.get_data_info, range(len(dataset)))
        for box in image['instances']
        for x, y, right, bottom in [box['bbox']]
    )


@pytest.mark.installs
@pytest.mark.parametrize(
    ('format', 'path', 'images', 'importer'),
    [
        ('cvat', 'annotations.xml', 'images', 'cvat'),
        ('voc', 'voc', None, 'voc'),
        ('coco', 'annotations/instances_default.json', 'images/default', 'coco_instances'),
    ],
)
def test_datumaro(installed, labels, assert_same_boxes, tmp_path, format, path, images, importer):
    formats.write(labels, tmp_path / path, format)
    if images:
        shutil.copytree(tmp_path / 'photos', tmp_path / images)
    rows = probe(installed('datumaro'), 'with_datumaro.py', tmp_path / path, importer)
    assert_same_boxes(row[:-1] for row in rows)
    assert sorted(row[-1] for row in rows) == ['completed', 'drawn', 'drawn']


@pytest.fixture
def ultralytics(installed, tmp_path):
    def ultralytics(labels, format, task):
        formats.write(labels, tmp_path / 'yolo', format)
        return probe(
            installed('ultralytics', share=True),
            'with_ultralytics.py',
            tmp_path / 'yolo/data.yaml',
            task,
            YOLO_OFFLINE='true',
            YOLO_AUTOINSTALL='false',
            YOLO_CONFIG_DIR=str(tmp_path),
        )

    return ultralytics


@pytest.mark.installs
def test_ultralytics(ultralytics, labels, assert_same_boxes):
    odd = [*ODD.glob('*/photos/a.*'), ODD / 'turned.heic']
    images = [
        Image(100 + i, f'{i}{path.suffix}', *measure_image(path)[:2], complete=True, path=path)
        for i, path in enumerate(odd)
    ]
    rows, seen = ultralytics(labels.replace(images=(*labels.images, *images)), 'yolo', 'detect')
    assert_same_boxes(rows)
    assert len(seen) == 3 + 6
    for i, image in enumerate(images):
        assert seen[str(i)]['size'] == list(image.size)
        assert seen[str(i)]['mean'] == pytest.approx(load_image(image.path).mean(), abs=1)


@pytest.mark.installs
def test_ultralytics_segments(ultralytics, labels, assert_same_boxes):
    pieces = [[0, 0, 10, 0, 10, 30, 0, 30], [20, 0, 40, 0, 40, 30]]
    boxes = labels.boxes.replace(extra=np.array([{'segmentation': pieces}, None, None]))
    rows, seen = ultralytics(labels.replace(boxes=boxes), 'yolo-seg', 'segment')
    assert_same_boxes(rows)
    assert seen['a']['outlined'] == pytest.approx(600 + 69.75 * 79.5, rel=0.04)
