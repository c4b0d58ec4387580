"""From a folder in MinneApple's layout to a completed file, by the scripts in tools/."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmcompletr import formats
from mmcompletr.annotations import Origin
from mmcompletr.evaluation import score
from tests.shapes import write_scenes

CONFIG = Path(__file__).parents[2] / 'configs/completr/minneapple_1pct.py'


@pytest.fixture
def source(tmp_path):
    scenes = write_scenes(tmp_path / 'src/train/images', images=10)
    (masks := tmp_path / 'src/train/masks').mkdir()
    for image, rows in zip(scenes.images, scenes.boxes.rows_by_image().values(), strict=True):
        mask = np.zeros((image.height, image.width), np.uint8)
        for number, (left, top, right, bottom) in enumerate(scenes.boxes[rows].xyxy.astype(int), 1):
            mask[top:bottom, left:right] = 2 * number
        mask[0, :5] = 99  # a sliver, which has no box
        Image.fromarray(mask).save(masks / image.file_name)
    return scenes


def test_convert_train_test_and_complete(tool, source, tiny_backbone, capsys):
    assert tool('dataset_converters/minneapple.py', 'src', '--out', 'data/minneapple') == 0
    train, test = (formats.read(Path(f'data/minneapple/{name}.json')) for name in ('train', 'test'))
    assert (len(train.images), len(test.images), len(train.boxes)) == (6, 4, 6 * 9)
    assert set(train.boxes.xywh[:, 2:].flat) == {41}  # from first pixel to last

    small = [
        '--cfg-options',
        f'model.backbone.pretrained={tiny_backbone}',
        f'model.proposer.pretrained={tiny_backbone.with_name("proposer")}',
        'model.backbone.out_layers=1,2',
        'train_dataloader.dataset.sampling.share=0.3',
        'train_dataloader.sampler.max_samples=16',
    ]
    assert tool('train.py', CONFIG, '--amp', *small, 'train_cfg.max_epochs=1') == 0
    assert tool('train.py', CONFIG, '--resume', *small, 'train_cfg.max_epochs=2') == 0
    assert 'resumed epoch: 1' in capsys.readouterr().out
    checkpoint = 'work_dirs/minneapple_1pct/epoch_2.pth'
    assert tool('test.py', CONFIG, checkpoint, *small) == 0
    assert float(re.search(r'bbox_mAP_50: (\S+)', capsys.readouterr().out)[1]) > 0.8
    assert tool('complete.py', CONFIG, checkpoint, *small) == 0
    completed = formats.read(Path('work_dirs/minneapple_1pct/completed.json'))
    assert np.count_nonzero(completed.boxes.origin == Origin.DRAWN) < 27
    assert score(completed, train).f1 > 0.8


def test_missing_data_says_where_to_get_it(tool, capsys):
    for arguments in (('train.py', CONFIG), ('dataset_converters/minneapple.py', 'nowhere')):
        assert tool(*arguments) == 2
        assert 'github.com/nicolaihaeni/MinneApple' in capsys.readouterr().err
