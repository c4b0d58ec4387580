import numpy as np
import pytest
import torch
from mmdet.structures.bbox import HorizontalBoxes

from mmcompletr.annotations import Boxes
from mmcompletr.datasets import (
    AddCloseUps,
    CropAroundTarget,
    MirrorCells,
    PooledPatches,
    SpareLookalikes,
)
from mmcompletr.datasets.patches import Patch, PatchPool
from mmcompletr.features.store import Entry
from mmcompletr.features.tiling import Tile
from mmcompletr.labeling.targets import Targets

TILE = Tile.whole(56, 28)


def saved(folder, features, pixels=None):
    entry = Entry(folder, (('pixels', 'key'), ('features', 'key')))
    pixels = np.zeros((28, 56, 3), np.uint8) if pixels is None else pixels
    entry.save(dict(pixels=pixels, features=features.astype(np.float16)))
    return entry


def test_a_patch_is_the_mean_of_the_cells_under_its_box(tmp_path):
    entry = saved(tmp_path, np.arange(8).reshape(2, 4, 1))
    patch = Patch(0, (14, 0, 35, 14), TILE, entry)
    assert PooledPatches()(patch, augment=False) == pytest.approx([(1 + 2 / 2) / 1.5])


@pytest.mark.parametrize(('drawn', 'least'), [(4, 0), (55, 0.5), (100, None)])
def test_lookalikes_are_trusted_by_the_number_of_drawn_boxes(tmp_path, drawn, least):
    features = np.array([[0, 10, 0, 3], [-10, 0, 0, 0]]).reshape(2, 4, 1)
    results = dict(
        cache_entry=saved(tmp_path, features),
        features=features,
        pool=PatchPool([Patch(0, (), {})] * drawn),
        target_label=0,
        positive_patches=np.array([[8], [12]]),
    )
    trust = SpareLookalikes()(results).get('positive_trust')
    expected = None if least is None else pytest.approx([1, least, 1, (1 + least) / 2, 1, 1, 1, 1])
    assert (None if trust is None else trust.flatten().tolist()) == expected


@pytest.mark.parametrize('seed', range(10))
@pytest.mark.parametrize(('centred', 'cells'), [(False, 4), (True, 6)])
def test_a_crop_keeps_pixels_features_and_its_target_together(seed, centred, cells):
    np.random.seed(seed)
    boxes = Boxes.of([[140, 70, 14, 14], [0, 0, 14, 14]], label=[1, 0])
    features = np.zeros((10, 20, 1))
    features[5, 10] = 1
    results = dict(
        img=features.repeat(14, axis=0).repeat(14, axis=1),
        features=features,
        targets=Targets.of(boxes, 2),
        target_label=1,
        gt_bboxes=HorizontalBoxes(torch.tensor(boxes.xyxy)),
        gt_bboxes_labels=np.arange(2),
        gt_ignore_flags=np.zeros(2, bool),
    )
    cropped = CropAroundTarget(cells=4, centred=centred)(results)
    ((left, top, right, bottom),) = cropped['gt_bboxes'].numpy().astype(int)
    assert cropped['features'].shape == (cells, cells, 1)
    assert not centred or left == top == 3 * 14
    assert cropped['features'][top // 14, left // 14] == 1
    assert cropped['img'][top:bottom, left:right].sum() == 14 * 14


def test_mirroring_moves_pixels_features_and_boxes_alike():
    np.random.seed(0)
    features, places = np.zeros((3, 5, 1)), set()
    features[0, 1] = 1
    for _ in range(60):
        results = dict(
            img=features.repeat(14, axis=0).repeat(14, axis=1),
            img_shape=(42, 70),
            features=features,
            gt_bboxes=HorizontalBoxes(torch.tensor([[14.0, 0, 28, 14]])),
        )
        mirrored = MirrorCells()(results)
        ((left, top, right, bottom),) = mirrored['gt_bboxes'].numpy().astype(int)
        assert mirrored['features'][top // 14, left // 14] == 1
        assert mirrored['img'][top:bottom, left:right].sum() == 14 * 14
        places.add((left, top))
    assert len(places) == 4


def test_a_close_up_has_its_box_in_the_middle_third(tmp_path):
    pixels = np.zeros((56, 112, 3), np.uint8)
    pixels[20:36, 40:72] = 255
    tile = Tile((100, 0, 156, 28), (100, 0, 156, 28), (112, 56))
    entry = saved(tmp_path, np.zeros((4, 8, 1)), pixels)
    pool = PatchPool([Patch(0, (120, 10, 136, 18), tile, entry)])
    close_ups = AddCloseUps(count=8, size=12)(dict(pool=pool))['close_ups']
    assert close_ups.shape == (8, 3, 12, 12)
    assert ((close_ups > 127) == np.pad(np.ones((4, 4), bool), 4)).all()
