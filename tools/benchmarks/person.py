"""A simulated person, who knows the full labels, and a model of their time."""

import numpy as np

from mmcompletr.annotations import Annotations, Boxes
from mmcompletr.annotations.geometry import iou, to_xyxy
from mmcompletr.labeling.audit import Region
from mmcompletr.labeling.questions import Question
from mmcompletr.labeling.review.decisions import NamedBox

# Drawing was measured by Papadopoulos et al. 2017, "Extreme clicking". Answering is an assumption.
SECONDS_TO_DRAW, SECONDS_TO_ANSWER = 7, 2


class Person:
    """Names the class of a box that fits an object from IoU 0.5, and never corrects its edges.

    Args:
        boxed: The boxes that stand already. A second box on an object is refused.
        slips: The share of answers that are wrong.
    """

    def __init__(self, truth: Annotations, boxed: Boxes, slips: float = 0, seed: int = 0) -> None:
        self.truth, self.slips, self._rng = truth, slips, np.random.default_rng(seed)
        self._images = {image.file_name: i for i, image in enumerate(truth.images)}
        self._rows = truth.boxes.rows_by_image()
        self.unboxed = np.ones(len(truth.boxes), bool)
        for image, xywh in zip(boxed.image, boxed.xywh, strict=True):
            self._claim(image, xywh)

    def answer(self, question: Question) -> str | None:
        image, names = self._images[question.file_name], self.truth.class_names
        row = self._claim(image, np.array(question.bbox), again=question.reason != 'found')
        right = None if row is None else names[self.truth.boxes.label[row]]
        if self._rng.random() >= self.slips:
            return right
        if right is None:
            return question.class_name
        wrong = [name for name in names if name != right]
        return str(self._rng.choice(wrong)) if wrong and self._rng.random() < 0.5 else None

    def objects_in(self, region: Region) -> list[tuple[str, tuple[float, ...]]]:
        boxes = self.truth.boxes[self._rows[self._images[region.file_name]]]
        centres = boxes.xywh[:, :2] + boxes.xywh[:, 2:] / 2 - region.bbox[:2]
        inside = boxes[((centres >= 0) & (centres < region.bbox[2:])).all(axis=1)]
        return [box[:2] for box in NamedBox.all_of(inside, self.truth.class_names)]

    def draw(self, count: int) -> Boxes:
        """Objects without a box, at random."""
        rows = self._rng.permutation(np.flatnonzero(self.unboxed))[:count]
        self.unboxed[rows] = False
        return self.truth.boxes[rows]

    def _claim(self, image: int, xywh: np.ndarray, again: bool = False) -> int | None:
        rows = self._rows[image][self.unboxed[self._rows[image]] | again]
        overlaps = iou(to_xyxy(xywh), self.truth.boxes[rows].xyxy)
        if overlaps.max(initial=0) < 0.5:
            return None
        self.unboxed[row := int(rows[overlaps.argmax()])] = False
        return row
