"""What finished labels tell a detector, and what they leave open."""

import numpy as np

from ..annotations import Annotations, Boxes, Origin
from .merging import is_new
from .thresholds import Thresholds

# No box that stands in the labels is wholly disbelieved.
_LEAST_CHANCE = 0.01
# A detector that has not learned a class must not make up its count from background.
_LOWEST_THRESHOLD = 0.2
_ENOUGH_TO_COUNT = 20
# A box of a rare class weighs at most this many of the commonest: it may be a slip of the mouse.
_MOST_FAVOUR = 8


def added(boxes: Boxes) -> np.ndarray:
    """Which boxes a model added, with no person's word for them."""
    return boxes.origin == Origin.COMPLETED


def searched_images(labels: Annotations) -> np.ndarray:
    """The images whose background can be learned. On any other, nobody may have looked."""
    if added(labels.boxes).any():
        return np.ones(len(labels.images), bool)
    boxed = np.bincount(labels.boxes.image, minlength=len(labels.images)) > 0
    return boxed | [image.complete for image in labels.images]


def doubtful_places(labels: Annotations, candidates: Annotations) -> Boxes:
    """The candidates that did not become labels. Images and classes are joined by name."""
    images = {image.file_name: i for i, image in enumerate(labels.images) if not image.complete}
    classes = {name: label for label, name in enumerate(labels.class_names)}
    image = np.array([images.get(each.file_name, -1) for each in candidates.images], int)
    label = np.array([classes.get(name, -1) for name in candidates.class_names], int)
    boxes = candidates.boxes[added(candidates.boxes)]
    boxes = boxes.replace(image=image[boxes.image], label=label[boxes.label])
    boxes = boxes[(boxes.image >= 0) & (boxes.label >= 0)]
    return boxes[is_new(boxes, labels.boxes)]


def chances(boxes: Boxes) -> np.ndarray:
    """That each box is right. People are believed."""
    return np.where(added(boxes), boxes.score.clip(_LEAST_CHANCE, 1), 1)


def balanced_weights(boxes: Boxes) -> np.ndarray:
    """Their chances, scaled so that each class weighs by the root of its size. The sum stays."""
    likely = chances(boxes) * ~boxes.crowd
    sizes = np.bincount(boxes.label, likely)
    favour = np.sqrt(sizes.max() / sizes.clip(sizes.max() / _MOST_FAVOUR**2))
    weights = likely * favour[boxes.label]
    return weights * likely.sum() / weights.sum()


def thresholds_that_count(found: Boxes, labelled: Boxes, num_classes: int) -> Thresholds:
    """Those at which a detector finds as many objects as the labels expect on the same images.

    A class with few boxes takes the threshold of all classes together.
    """
    expected = np.bincount(labelled.label, chances(labelled), num_classes)

    def cut(scores: np.ndarray, count: float) -> float:
        ranked = np.r_[1, -np.sort(-scores), np.zeros(round(count) + 1)]
        return max(float(ranked[round(count) :][:2].mean()), _LOWEST_THRESHOLD)

    shared = cut(found.score, expected.sum())
    values = (
        cut(found.score[found.label == label], count) if count >= _ENOUGH_TO_COUNT else shared
        for label, count in enumerate(expected)
    )
    return Thresholds(tuple(values), 'fixed')
