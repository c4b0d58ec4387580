import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from mmcompletr import formats

pytestmark = pytest.mark.consumers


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


@pytest.mark.installs
def test_ultralytics(installed, labels, assert_same_boxes, tmp_path):
    formats.write(labels, tmp_path / 'yolo', 'yolo')
    rows, images = probe(
        installed('ultralytics', share=True),
        'with_ultralytics.py',
        tmp_path / 'yolo/data.yaml',
        YOLO_OFFLINE='true',
        YOLO_AUTOINSTALL='false',
        YOLO_CONFIG_DIR=str(tmp_path),
    )
    assert_same_boxes(rows)
    assert images == 3
