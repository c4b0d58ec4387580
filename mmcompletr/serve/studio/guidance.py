"""What to do next."""

import numpy as np

from ...annotations import Annotations
from ...annotations.problems import counted
from ...labeling.advice import FEW_BOXES, Step
from ...labeling.assessment import Assessment
from .moment import Moment

# Training starts by itself from so many boxes, on so many photos or else on all.
BOXES_TO_TRAIN, PHOTOS_TO_TRAIN = 60, 5


def is_enough_to_train(labels: Annotations) -> bool:
    return not _lacking(labels)


def next_step(now: Moment, training: bool) -> Step:
    if not now.run:
        return _before_training(now.labels, training, now.scouting.is_at_a_loss)
    if not training and (unknown := _unknown_to(now.run.assessment, now.evidence.labels)):
        return Step(f'The model has not learned {", ".join(unknown)} yet.', 'train')
    if now.run.assessment.thresholds.cautious:
        why = 'The model cannot tell that its boxes are good, so it added only the surest.'
        return Step(f'{why} Answer questions, and draw what it missed.', 'questions')
    return now.run.advice


def _before_training(labels: Annotations, training: bool, at_a_loss: bool) -> Step:
    if not len(labels.boxes):
        return Step('Drag a box around an object, and name its class. Similar ones are suggested.')
    if all(image.complete for image in labels.images):
        return Step('Every photo is marked as complete.', 'export')
    if training:
        return Step('Go on while the model trains. It will then search every photo.', 'questions')
    if is_enough_to_train(labels):
        return Step('Train a model on your boxes, to search every photo.', 'train')
    if at_a_loss:
        draw = f'Draw {FEW_BOXES} or more of each class, and train.'
        return Step(f'Only a trained model can find such objects. {draw}', 'train')
    return Step(
        'Accept the right suggestions, delete wrong ones, and draw what is missed. '
        f'Training starts after {" and ".join(_lacking(labels))}.'
    )


def _lacking(labels: Annotations) -> list[str]:
    boxes = BOXES_TO_TRAIN - len(labels.boxes)
    photos = min(PHOTOS_TO_TRAIN, len(labels.images)) - len(np.unique(labels.boxes.image))
    return [counted(n, f'more {noun}') for n, noun in ((boxes, 'box'), (photos, 'photo')) if n > 0]


def _unknown_to(assessment: Assessment, labels: Annotations) -> list[str]:
    """The classes that have enough boxes to learn from, and that the model sees nowhere."""
    sighted = np.flatnonzero(np.bincount(assessment.assessor.seen.label))
    names = assessment.evidence.labels.class_names
    known = {name for label, name in enumerate(names) if label in sighted}
    drawn = np.flatnonzero(np.bincount(labels.boxes.label) >= FEW_BOXES)
    return [name for label in drawn if (name := labels.class_names[label]) not in known]
