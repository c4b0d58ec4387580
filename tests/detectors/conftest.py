from types import SimpleNamespace

import pytest

from tests.shapes import write_labels, write_scenes


@pytest.fixture(scope='module')
def scenes(tmp_path_factory):
    """Six images with four shapes each. Sampling leaves images 1, 2 and 3 labelled."""
    root = tmp_path_factory.mktemp('scenes')
    truth = write_scenes(root / 'images', images=6, grid=2)
    full = dict(
        ann_file=str(write_labels(truth, root / 'full.json')),
        data_prefix=dict(img=str(root / 'images')),
    )
    some_images = dict(full, sampling=dict(share=0.5, protocol='partial-images', seed=0))
    return SimpleNamespace(truth=truth, full=full, some_images=some_images)
