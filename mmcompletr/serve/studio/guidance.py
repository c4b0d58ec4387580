"""What to do next."""

from typing import NamedTuple

import numpy as np

from ...annotations import Annotations
from ...annotations.problems import counted
from ...completion.advice import FEW_BOXES
from .sessions import LiveSession

# Training starts by itself from so many boxes, on so many photos or else on all.
ENOUGH_BOXES, ENOUGH_PHOTOS = 60, 5
# By the first word of a session's advice.
_ACTIONS = {'Answer': 'questions', 'Audit': 'audit', 'Draw': 'photos', 'Stop,': 'export'}


class Step(NamedTuple):
    """The page has a button for each ``action``."""

    text: str
    action: str | None = None


def is_enough(labels: Annotations) -> bool:
    photos = len(np.unique(labels.boxes.image))
    return len(labels.boxes) >= ENOUGH_BOXES and photos >= min(ENOUGH_PHOTOS, len(labels.images))


def before_training(labels: Annotations, training: bool, at_a_loss: bool) -> Step:
    boxes, photos = len(labels.boxes), len(np.unique(labels.boxes.image))
    if not boxes:
        return Step(
            'Drag a box around an object, and name its class. Similar ones are then suggested.'
        )
    if training:
        return Step('Go on while the model trains. It will then search every photo.', 'questions')
    if is_enough(labels):
        return Step('Train a model on your boxes, to search every photo.', 'train')
    if at_a_loss:
        text = (
            'Only a trained model can find such objects. Draw {} or more of each class, and train.'
        )
        return Step(text.format(FEW_BOXES), 'train')
    wanted = min(ENOUGH_PHOTOS, len(labels.images))
    return Step(
        'Accept the right suggestions, delete wrong ones, and draw what is missed. Training starts '
        f'at {ENOUGH_BOXES} boxes on {counted(wanted, "photo")}; you have {boxes:,} on {photos:,}.'
    )


def after_training(labels: Annotations, session: LiveSession, training: bool) -> Step:
    """``labels`` are people's boxes, also on photos that are not in the run."""
    if not training:
        if new := len(labels.images) - len(session.given.images):
            return Step(f'The model has not searched {counted(new, "new photo")}.', 'admit')
        known = len(session.assessment.assessor.findings.thresholds.values)
        counts = np.bincount(labels.boxes.label, minlength=len(labels.categories))
        untrained = np.array(labels.class_names)[known:][counts[known:] >= FEW_BOXES]
        if len(untrained):
            return Step(f'The model has not been trained on {", ".join(untrained)}.', 'train')
    advice = session.advice
    return Step(advice, _ACTIONS.get(advice.split()[0]))
