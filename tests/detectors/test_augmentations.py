"""The labels show which augmentations would turn one class into another."""

import numpy as np
import pytest
from PIL import Image as Picture
from PIL import ImageColor, ImageDraw

from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.apis import train
from mmcompletr.apis.configs import load_config
from mmcompletr.datasets.augmentations import unsafe_steps
from tests.detectors.small import small_default_detector
from tests.shapes import write_labels

PIPELINE = [dict(type='YOLOXHSVRandomAug'), dict(type='RandomFlip', prob=0.5)]
ARROW = np.array([16, -12 + 10j, -12 - 10j])


def arrows(folder, **classes):
    """Each class is a direction in degrees, or None for any, and a hue."""
    rng, images, boxes = np.random.default_rng(0), [], []
    for index in range(5):
        picture = Picture.fromarray(rng.integers(40, 70, (200, 250, 3), np.uint8))
        for row, column in np.ndindex(4, 5):
            degrees, hue = list(classes.values())[label := rng.integers(len(classes))]
            turn = rng.uniform(0, 360) if degrees is None else rng.normal(degrees, 8)
            tips = ARROW * np.exp(1j * np.radians(turn)) + 50 * (column + 1j * row) + 25 + 25j
            points = np.c_[tips.real, tips.imag]
            colour = ImageColor.getrgb(f'hsv({rng.normal(hue, 1):.1f}, 80%, 80%)')
            ImageDraw.Draw(picture).polygon(points.ravel().tolist(), colour)
            boxes.append(Boxes.of([*points.min(0), *np.ptp(points, 0)], image=index, label=label))
        picture.save(path := folder / f'{index}.png')
        images.append(Image(index + 1, path.name, 250, 200, path=path))
    categories = tuple(Category(id, name) for id, name in enumerate(classes, 1))
    return Annotations(tuple(images), categories, Boxes.concatenate(boxes))


@pytest.mark.parametrize(
    ('classes', 'unsafe'),
    [
        (dict(left=(180, 20), right=(0, 20)), ['mirroring']),
        (dict(left=(180, 20)), ['mirroring']),
        (dict(up=(270, 20), down=(90, 20)), []),
        (dict(ripe=(None, 14), half_ripe=(None, 22)), ['recolouring']),
        (dict(ripe=(None, 14), green=(None, 120)), []),
    ],
)
def test_only_what_blurs_the_classes_is_unsafe(tmp_path, classes, unsafe):
    assert [each.kind for each in unsafe_steps(PIPELINE, arrows(tmp_path, **classes))] == unsafe


def test_one_box_shows_nothing(tmp_path):
    labels = arrows(tmp_path, left=(180, 20), right=(0, 20))
    assert not list(unsafe_steps(PIPELINE, labels.replace(boxes=labels.boxes[:1])))


def test_train_goes_without_it_and_says_so(tmp_path):
    labels = write_labels(arrows(tmp_path, left=(180, 20), right=(0, 20)), tmp_path / 'labels.json')
    config = small_default_detector(tmp_path / 'brief.py', epochs=1, samples=4)
    notes = train(labels, tmp_path, tmp_path / 'out', config=config).notes
    assert any('without mirroring' in note and 'left, right' in note for note in notes)
    pipeline = load_config(tmp_path / 'out/config.py').train_dataloader.dataset.pipeline
    assert [step for step in PIPELINE if step in pipeline] == PIPELINE[:1]
