"""Findings with no model behind them, in which looks tell what scores cannot."""

import numpy as np
from scipy.special import expit

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.labeling.assessment import Assessor
from mmcompletr.labeling.findings import Findings
from mmcompletr.labeling.review import apply_decisions
from mmcompletr.labeling.review.decisions import ImageDecisions, NamedBox, merged
from mmcompletr.labeling.thresholds import Thresholds

CLASSES = ('pear', 'fig')
PEAR, FIG, LEAF = range(3)
PITCH, SIDE, GRID = 40, 20, 6


class World:
    """A pear, a fig or a leaf on each point of a grid. The model takes most figs for pears."""

    def __init__(self, seed=0, images=20, drawn=0.1, features=True):
        rng, size = np.random.default_rng(seed), PITCH * GRID
        corners = np.tile(np.array(list(np.ndindex(GRID, GRID))) * PITCH + 10, (images, 1))
        count = len(corners)
        self.kind = kind = rng.choice(3, count, p=(0.35, 0.25, 0.4))
        boxes = Boxes.of(
            np.c_[corners, np.full_like(corners, SIDE)],
            image=np.arange(count) // GRID**2,
            label=kind.clip(max=FIG),
        )
        listed = tuple(Image(i + 1, f'{i}.png', size, size) for i in range(images))
        categories = tuple(Category(i + 1, name) for i, name in enumerate(CLASSES))
        self.truth = Annotations(listed, categories, boxes[kind != LEAF])
        given = self.truth.replace(boxes=boxes[(kind != LEAF) & (rng.random(count) < drawn)])

        fig = expit(rng.normal(np.where(kind == FIG, -0.5, -2)))
        objectness = expit(rng.normal(np.where(kind == LEAF, -0.3, 0.3), 0.5))
        found = boxes.replace(
            label=(fig > 0.5).astype(np.intp),
            score=objectness * np.maximum(fig, 1 - fig),
            origin=np.full(count, Origin.COMPLETED, np.uint8),
        )
        tables = dict(
            objectness=objectness,
            features=(np.eye(16)[kind] + rng.normal(0, 0.15, (count, 16))).astype(np.float16),
            class_probs=np.c_[1 - fig, fig],
        )
        seen = found.replace(**(tables if features else {}))
        self.findings = Findings(given, seen, Thresholds((0.35, 0.35), 'estimated'))
        self.assessor = Assessor(self.findings)

    def assess(self, decisions=()):
        return self.assessor.assess(apply_decisions(self.findings.given, merged(decisions)))

    def objects_in(self, file_name, bbox):
        """As a report wants them."""
        boxes = self.truth.boxes[self.truth.boxes.image == int(file_name.removesuffix('.png'))]
        centres = boxes.xywh[:, :2] + SIDE / 2 - bbox[:2]
        boxes = boxes[((centres >= 0) & (centres < bbox[2:])).all(axis=1)]
        return [(box.class_name, box.xywh) for box in NamedBox.all_of(boxes, CLASSES)]

    def class_in(self, question):
        objects = self.objects_in(question.file_name, question.bbox)
        return objects[0][0] if objects else None

    def decide(self, question):
        name = self.class_in(question)
        box = NamedBox(name or question.class_name, question.bbox)
        return question.file_name, ImageDecisions({box: 'accepted' if name else 'rejected'})
