"""Small made-up datasets for the fusion tests."""

import numpy as np

from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.annotations.geometry import to_xywh
from mmcompletr.fusion import Predictions
from mmcompletr.fusion.simulation import Team, simulate_crowd

A, B, C, D = [10, 10, 20, 20], [70, 70, 80, 80], [10, 70, 20, 80], [70, 10, 80, 20]


def categories(classes):
    return tuple(Category(i + 1, f'class-{i}') for i in range(classes))


def drawn(*rows, classes=1, onlookers=()):
    """One image of 100 x 100 from rows of (annotator, corners) or (annotator, corners, class)."""
    names = tuple(dict.fromkeys([*(row[0] for row in rows), *onlookers]))
    boxes = Boxes.of(
        to_xywh(np.reshape([row[1] for row in rows], (-1, 4))),
        annotator=[names.index(row[0]) for row in rows],
        label=[(*row, 0)[2] for row in rows],
    )
    views = frozenset((0, names.index(name)) for name in onlookers)
    return Annotations((Image(1, 'a.jpg', 100, 100),), categories(classes), boxes, names, views)


def orchard(images=30, frequencies=(1.0,), seed=0):
    """Clean labels: 25 objects an image, on a loose grid."""
    rng = np.random.default_rng(seed)
    corners = np.tile(np.mgrid[20:500:100, 20:500:100].reshape(2, -1).T, (images, 1))
    xywh = np.c_[corners + rng.uniform(0, 20, corners.shape), rng.uniform(25, 45, corners.shape)]
    label = rng.choice(len(frequencies), len(xywh), p=frequencies)
    return Annotations(
        tuple(Image(i + 1, f'{i}.jpg', 520, 520) for i in range(images)),
        categories(len(frequencies)),
        Boxes.of(xywh, image=np.arange(images).repeat(25), label=label),
    )


def crowd(clean, share=1.0, **sizes):
    return simulate_crowd(clean, [Team(*team) for team in sizes.items()], share)


def predicted(xyxy, image=0, probabilities=(1.0,), score=0.9):
    xyxy = np.reshape(xyxy, (-1, 4)).astype(float)
    probabilities = np.asarray(probabilities, float)
    return Predictions(
        image=np.broadcast_to(image, len(xyxy)),
        xyxy=xyxy,
        probabilities=np.broadcast_to(probabilities, (len(xyxy), probabilities.shape[-1])),
        score=np.broadcast_to(score, len(xyxy)),
    )


def corners(consensus):
    """The accepted boxes, in a fixed order."""
    return sorted(consensus.fused.boxes.xyxy.round(3).tolist())
