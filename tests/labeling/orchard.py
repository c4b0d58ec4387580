"""A simulated detector whose misses cluster by photo and by size, and audits of it."""

import numpy as np
from scipy.special import expit

from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.labeling.audit import Audit, Baseline, Plan, cut_into_regions, tabulate
from mmcompletr.labeling.estimates import measure
from mmcompletr.labeling.evidence import region_of

PITCH, GRID = 40, 7


def dataset(boxes, names, size=PITCH * GRID, classes=('pear', 'fig')):
    images = tuple(Image(i + 1, name, size, size) for i, name in enumerate(names))
    return Annotations(images, tuple(Category(i + 1, c) for i, c in enumerate(classes)), boxes)


class Orchard:
    """A pear, a fig or a leaf near each point of a grid. The photos of 'dusk' are the harder."""

    def __init__(self, seed=0, photos=30, flattery=0.0):
        rng = np.random.default_rng(seed)
        count, image = photos * GRID**2, np.repeat(np.arange(photos), GRID**2)
        corners = np.tile([*np.ndindex(GRID, GRID)], (photos, 1)) * PITCH
        sides = rng.uniform(12, 28, (count, 1))
        xywh = np.c_[corners + rng.uniform(0, 12, (count, 2)), sides, sides]
        things = Boxes.of(xywh, image=image, label=rng.random(count) < 0.2)
        real = rng.random(count) < 0.5
        names = [f'{"dusk" if i < photos // 3 else "noon"}/{i}.png' for i in range(photos)]
        self.truth = dataset(things[real], names)

        ease = rng.normal(0, 0.6, photos)[image] - (image < photos // 3) + (sides[:, 0] - 20) / 5
        logits = np.where(real, 2 + ease, -2.5) + rng.normal(0, 1.5, count)
        xywh = xywh + rng.normal(0, 0.06, (count, 4)) * sides
        found = things.replace(xywh=xywh, score=expit(logits + flattery))
        found = found[rng.random(count) < expit(3 + ease)]
        accepted = found.score > 0.5
        self.baseline = Baseline(self.truth.replace(boxes=found[accepted]), found[~accepted])
        self.regions = cut_into_regions(self.baseline, np.arange(photos))
        self.counts = tabulate(image[real], things.label[real], (photos, 2))

    def audit(self, regions, seed=0, photos=np.inf):
        plan = Plan.of(self.baseline, self.regions[self.regions.image < photos], seed)
        reported = plan.turns.argsort().argsort() < regions
        objects = self.truth.boxes[region_of(self.truth.boxes, plan.regions[reported]) >= 0]
        return Audit(plan.regions, plan.turns, reported, objects)

    def quality(self, regions, seed=0, labels=None):
        return measure(self.audit(regions, seed), self.baseline, labels or self.baseline.labels)


def holds(interval, value):
    return interval.low - 1e-4 <= value <= interval.high + 1e-4
