import numpy as np
import pytest

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError
from mmcompletr.annotations.sampling import sample
from mmcompletr.cli.main import main

FULL = Annotations(
    tuple(Image(i, f'{i}.png', 3000, 10, complete=True) for i in range(200)),
    (Category(1, 'pear'),),
    Boxes.of([[i, 0, 5, 5] for i in range(2000)], image=np.arange(2000) // 10),
)


def kept(share, **options):
    return set(sample(FULL, share, **options).boxes.xywh[:, 0])


def test_a_share_of_the_boxes_is_kept_by_seed():
    assert len(kept(0.2)) == pytest.approx(400, abs=54)  # three standard deviations
    assert kept(0.1) < kept(0.2) == kept(0.2) != kept(0.2, seed=1)


def test_partial_images_keep_all_their_boxes_or_none():
    partial = sample(FULL, 0.3, 'partial-images')
    counts = np.bincount(partial.boxes.image, minlength=200)
    assert set(counts) == {0, 10}
    assert [image.complete for image in partial.images] == (counts == 10).tolist()


def test_a_percentage_is_refused():
    with pytest.raises(InputError, match=r'0\.05 is 5%'):
        sample(FULL, 5)


def test_the_command_lists_every_image_and_spares_its_input(tmp_path):
    formats.write(FULL, full := tmp_path / 'full.json')
    assert main(['sample', str(full), '--share', '0.01', '--out', str(full)]) == 2
    assert main(['sample', str(full), '--share', '0.01', '--out', str(tmp_path / 'a.json')]) == 0
    partial = formats.read(tmp_path / 'a.json')
    assert (len(partial.images), set(partial.boxes.xywh[:, 0])) == (200, kept(0.01))
