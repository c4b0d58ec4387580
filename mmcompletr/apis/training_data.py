"""Dividing labels into what a detector learns from and what it is measured on."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from typing_extensions import Unpack

from ..annotations import Annotations, Boxes, Image, InputError, Origin
from ..annotations.problems import counted
from ..formats import coco
from ..formats.duplicates import photo_ids
from ..formats.loading import UNLISTED, StrPath, label_paths, load_labels
from ..formats.reading import Choices
from ..labeling.assessment import Assessment
from ..labeling.evidence import region_of
from ..labeling.holding_out import images_to_hide
from ..labeling.learned import read_about
from ..labeling.log import EventLog
from ..labeling.merging import same_object
from ..labeling.thresholds import Thresholds
from ..labeling.training_labels import (
    added,
    doubtful_places,
    searched_images,
    thresholds_that_count,
)
from ..labeling.trial import Trial
from ..runs.folder import RunFolder, fingerprint
from ..runs.outputs import result_paths
from .opening import open_findings

# At most this share of the images, or of the objects, is held out unless the user named them.
_MOST_HELD_OUT = 0.2
# If more of the drawn boxes repeat another person's, the annotators have worked on the same images.
_REPEATED_SHARE = 0.1
_COUNTED_IMAGES = 32


@dataclass(frozen=True, eq=False)
class DetectorData:
    """The score of an added or a doubtful box is its chance.

    Attributes:
        training: The labels to learn from, with the notes for the user.
        doubtful: Places on its images that are neither object nor background.
        validation: Images that people labelled in full, if there are any.
        run: The folder that the labels lie in, and ``trial`` what its audit can judge.
    """

    training: Annotations
    doubtful: Boxes
    validation: Annotations | None
    run: RunFolder | None = None
    trial: Trial | None = None

    @classmethod
    def load(
        cls,
        labels: StrPath | Sequence[StrPath],
        images: StrPath,
        val: StrPath | None = None,
        format: str | None = None,
        **choices: Unpack[Choices],
    ) -> DetectorData:
        paths = [_labels_in(path) for path in label_paths(labels)]
        whole, run = load_labels(paths, images, format, **choices), _run_behind(paths)
        _refuse_unfused(whole)
        validation = _named_validation(val, images, choices) if val else _own_validation(whole, run)
        training = _without(whole, validation)
        if training.boxes.crowd.all():
            raise InputError(
                f'{paths[0]} leaves no box to learn from. Those on validation and test images do '
                'not count, and nor do crowd boxes.'
            )
        if val and validation:
            # Each was read without the other, whose images it therefore noted as not listed.
            notes = dict.fromkeys(training.notes + validation.notes)
            training = training.replace(notes=tuple(n for n in notes if not n.endswith(UNLISTED)))
        training = training.noting(*_advice(training, validation, run))
        if not run:
            return cls(training, Boxes.of(), validation)
        candidates = load_labels(result_paths(run.root, 'candidates')['coco'])
        boxes, doubtful = (
            _with_chances(each, training.class_names, run)
            for each in (training.boxes, doubtful_places(training, candidates))
        )
        training = training.replace(boxes=boxes)
        if trial := _trial(run, Path(images), _MOST_HELD_OUT * np.count_nonzero(~boxes.crowd)):
            training = trial.kept_from(training)
        return cls(training, doubtful, validation, run, trial)

    def without_added(self) -> DetectorData:
        """As if nothing had been completed."""
        training = self.training.replace(boxes=self.training.boxes[~added(self.training.boxes)])
        searched = training.select_images(searched_images(training))
        return replace(self, training=searched, doubtful=Boxes.of())

    def fingerprint(self, settings: dict) -> str:
        """Of all that a training on these data depends on."""
        doubts = self.doubtful.xywh, self.doubtful.image, self.doubtful.label
        chances = self.training.boxes.score, self.doubtful.score
        columns = [column.tolist() for column in (*doubts, *chances)]
        return fingerprint(self.training, (settings, columns))

    def thresholds_for(self, detect: Callable[[list[Path]], Boxes]) -> Thresholds:
        """Those at which a detector finds as many objects on some images as the labels expect.

        Empty images are passed over: where most are, the rest of a sample would count too little.
        """
        boxes, paths = self.training.boxes, self.paths
        objects, crowds = boxes[~boxes.crowd], boxes[boxes.crowd]
        boxed = np.unique(objects.image)
        chosen = np.unique(boxed[np.linspace(0, len(boxed) - 1, _COUNTED_IMAGES).astype(int)])
        found = detect([paths[index] for index in chosen]).bare
        found = found.replace(image=chosen[found.image])
        expected = Boxes.concatenate([objects, self.doubtful])
        expected = expected[np.isin(expected.image, chosen)]
        found, expected = (each[region_of(each, crowds) < 0] for each in (found, expected))
        return thresholds_that_count(found, expected, len(self.training.categories))

    def write(self, folder: Path) -> None:
        """The files that :meth:`files_in` names."""
        files = self.files_in(folder)
        images = tuple(
            Image(i + 1, path.relative_to(self._root).as_posix(), complete=image.complete)
            for i, (image, path) in enumerate(zip(self.training.images, self.paths, strict=True))
        )
        for key, boxes in dict(ann_file=self.training.boxes, candidates=self.doubtful).items():
            plain = Boxes.of(
                boxes.xywh,
                **{c: getattr(boxes, c) for c in ('image', 'label', 'score', 'origin', 'crowd')},
            )
            coco.write(Annotations(images, self.training.categories, plain), Path(files[key]))

    def files_in(self, folder: Path) -> dict:
        """As arguments of ``DetectorDataset``."""
        return dict(
            ann_file=str(folder.resolve() / 'labels.json'),
            candidates=str(folder.resolve() / 'doubtful.json'),
            data_prefix=dict(img=str(self._root)),
            format='coco',
        )

    @property
    def paths(self) -> list[Path]:
        return [image.path.absolute() for image in self.training.images if image.path]

    @cached_property
    def _root(self) -> Path:
        return Path(os.path.commonpath([path.parent for path in self.paths]))


def _labels_in(path: Path) -> Path:
    """A run folder stands for its completed labels."""
    completed = result_paths(path, 'completed')['coco']
    return completed if RunFolder(path).record.is_file() and completed.is_file() else path


def _run_behind(paths: list[Path]) -> RunFolder | None:
    """The run whose completed labels these are, in any format."""
    for path in paths:
        run = RunFolder(path.parent)
        listed = result_paths(run.root, 'candidates')['coco']
        if path.name.startswith('completed') and run.record.is_file() and listed.is_file():
            return run
    return None


def _trial(run: RunFolder, images: Path, most_objects: float) -> Trial | None:
    events = EventLog(run.events).standing
    if not run.findings.exists() or all(event.type != 'report' for event in events):
        return None
    return Trial.of(Assessment.of(open_findings(run, images), events), most_objects)


def _with_chances(boxes: Boxes, class_names: Sequence[str], run: RunFolder) -> Boxes:
    """After answers, a run's scores are chances. Until then, its model's curve turns them so."""
    about = read_about(run.weights) if run.weights.is_file() else None
    if not about or (about.get('learned') or {}).get('rescoring'):
        return boxes
    if not (curve := Thresholds.stored(about['thresholds']).curve):
        return boxes
    known = {category['name']: label for label, category in enumerate(about['categories'])}
    labels = np.array([known.get(name, -1) for name in class_names])[boxes.label]
    scored = added(boxes) & (labels >= 0)
    return boxes.replace(score=np.where(scored, curve(boxes.replace(label=labels)), boxes.score))


def _refuse_unfused(labels: Annotations) -> None:
    if len(labels.annotators) < 2:
        return
    drawn = labels.boxes[labels.boxes.origin == Origin.DRAWN]
    rows, others = same_object(drawn, drawn)
    repeated = np.unique(rows[drawn.annotator[rows] != drawn.annotator[others]])
    if len(repeated) > _REPEATED_SHARE * len(drawn):
        raise InputError(
            'Several annotators have drawn the same objects. Make one set of labels of their '
            'boxes first, with `mmcompletr fuse` or `mmcompletr complete`.'
        )


def _named_validation(path: StrPath, images: StrPath, choices: Choices) -> Annotations:
    """The user vouches for these labels, but cannot for the boxes of a model."""
    labels = load_labels(file := _labels_in(Path(path)), images, **choices)
    _refuse_unfused(labels)
    if (in_val := _in_val(labels)).any():
        labels = labels.select_images(in_val)
    if _run_behind([file]) or added(labels.boxes).any():
        labels = labels.select_images(_vouched_for(labels))
    if labels.boxes.crowd.all():
        raise InputError(
            f'{path} has no box to validate on. Where a model has added boxes, only the images '
            'that a person has marked as complete count.'
        )
    return labels


def _own_validation(labels: Annotations, run: RunFolder | None) -> Annotations | None:
    """From the validation split, or else from the images that are marked as complete."""
    chosen, vouched = _in_val(labels), _vouched_for(labels)
    if not chosen.any():
        free = ~labels.held_out
        hidden = images_to_hide(np.flatnonzero(vouched & free), labels.boxes)
        chosen[list(hidden[: int(_MOST_HELD_OUT * free.sum())])] = True
    elif run or added(labels.boxes).any():  # what needed completing was not labelled in full
        chosen &= vouched
    validation = labels.select_images(chosen)
    return None if validation.boxes.crowd.all() else validation


def _without(labels: Annotations, validation: Annotations | None) -> Annotations:
    """The images to train on: neither held out, nor copies of the validation's, nor unlabelled."""
    keep, notes = ~labels.held_out, []
    if validation:
        photos = np.array(photo_ids([*labels.images, *validation.images]))
        repeated = keep & np.isin(photos[: len(keep)], photos[len(keep) :])
        keep &= ~repeated
        if repeated.any():
            notes.append(
                f'Kept {counted(repeated.sum(), "image")} out of training, as validation has the '
                'same photos.'
            )
    if unlabelled := np.count_nonzero(keep & ~searched_images(labels)):
        notes.append(
            f'Left out {counted(unlabelled, "image")} without any box. To have an empty image '
            'learned as background, mark it as complete.'
        )
    return labels.select_images(keep & searched_images(labels)).noting(*notes)


def _advice(
    training: Annotations, validation: Annotations | None, run: RunFolder | None
) -> Iterator[str]:
    objects = training.boxes[~training.boxes.crowd]
    if unseen := [name for i, name in enumerate(training.class_names) if i not in objects.label]:
        yield f'The training images have no box of {", ".join(unseen)}, so none will be found.'
    tested = (
        [validation.class_names[i] for i in np.unique(validation.boxes.label)] if validation else []
    )
    if unknown := [name for name in tested if name not in training.class_names]:
        yield (
            f'The training labels have no class {", ".join(unknown)}, so its objects on the '
            'validation images count as missed.'
        )
    if added(objects).any() and not run:
        yield (
            'These labels lie in no run folder, so added boxes weighed by their raw scores, and '
            "doubtful places were learned as background. Train on the run's own completed.json."
        )
    if not added(objects).any() and not all(image.complete for image in training.images):
        yield (
            'Objects without a box were learned as background. If these labels leave some out, '
            'run `mmcompletr complete` first, and train on its result.'
        )


def _in_val(labels: Annotations) -> np.ndarray:
    return np.array([image.split == 'val' for image in labels.images], bool)


def _vouched_for(labels: Annotations) -> np.ndarray:
    """The images that are marked as complete, and hold no box that only a model stands for."""
    complete = np.array([image.complete for image in labels.images], bool)
    complete[labels.boxes.image[added(labels.boxes)]] = False
    return complete
