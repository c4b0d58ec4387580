"""The one test on real weights, which it takes from the Hugging Face Hub."""

import numpy as np
import skimage
from scipy import ndimage

from mmcompletr import formats
from mmcompletr.annotations import Boxes
from mmcompletr.cli.main import main
from mmcompletr.evaluation import score


def coins_by_watershed():
    photo = skimage.data.coins()
    seeds = np.select([photo < 30, photo > 150], [1, 2])
    regions = skimage.segmentation.watershed(skimage.filters.sobel(photo), seeds)
    extents = ndimage.find_objects(ndimage.label(regions == 2)[0])
    boxes = [(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in extents]
    return Boxes.of([box for box in boxes if min(box[2:]) > 20])


def test_the_demo_finds_the_coins(tmp_path, capsys, lacking):
    status = main(['demo', '--out', str(tmp_path)])
    if 'Without a connection to huggingface.co' in capsys.readouterr().err:
        lacking('The pretrained weights can be neither downloaded nor found in the cache')
    assert status == 0
    completed, coins = formats.read(tmp_path / 'completed.json'), coins_by_watershed()
    right = round(24 * score(completed, completed.replace(boxes=coins)).recall)
    assert len(coins) == 24
    assert right >= 22
    assert len(completed.boxes) - right <= 2
