import numpy as np
import pytest

from mmcompletr.fusion.simulation import Team, simulate_crowd
from tests.fusion.scenes import crowd, orchard


def test_boxes_follow_the_planted_habits():
    clean = orchard(200, (0.5, 0.3, 0.2))
    simulated = crowd(clean, share=0.5, average=1)
    (habits,), real = simulated.habits, simulated.source >= 0
    boxes, true = simulated.labels.boxes[real], clean.boxes[simulated.source[real]]
    assert real.sum() / 2500 == pytest.approx(1 - habits.miss_rate, abs=0.04)
    assert (~real).sum() / 2500 == pytest.approx(habits.false_boxes, abs=0.02)

    (x, _, width, _), (true_x, _, true_width, _) = boxes.xywh.T, true.xywh.T
    shift = (x + width / 2 - true_x - true_width / 2) / true_width
    for part, error in ((0, shift), (2, np.log(width / true_width))):
        assert error.mean() == pytest.approx(habits.bias[part], abs=0.01)
        assert error.std() == pytest.approx(habits.spread[part], rel=0.1)
    counts = np.histogram2d(true.label, boxes.label, bins=3)[0]
    assert counts / counts.sum(axis=1, keepdims=True) == pytest.approx(habits.confusion, abs=0.05)


def test_people_draw_only_on_the_images_that_they_are_shown():
    labels = simulate_crowd(orchard(100), [Team('random', 10, image_share=0.2)]).labels
    assert {*zip(labels.boxes.image, labels.boxes.annotator, strict=True)} <= labels.views
    assert len(labels.views) == pytest.approx(200, abs=40)
