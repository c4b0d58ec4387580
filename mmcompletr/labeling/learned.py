"""What a run has learned beyond its weights. It is kept in the model's file, to travel with it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from ..annotations import Boxes, Category, InputError
from ..formats.files import write_atomically
from .assessment import Assessment
from .identity import NO_CLASS
from .scorer import Scorer, as_inputs
from .thresholds import Thresholds

METADATA_KEY = 'mmcompletr'


@dataclass(frozen=True, eq=False)
class Learned:
    """The ``thresholds`` apply after any ``scorer``.

    Attributes:
        categories: The classes as people have left them.
        labels: For each of the model's classes, its place among those, or ``NO_CLASS``.
    """

    categories: tuple[Category, ...]
    thresholds: Thresholds
    scorer: Scorer | None = None
    labels: tuple[int, ...] = ()

    @classmethod
    def of(cls, assessment: Assessment) -> Learned:
        classes = assessment.evidence.classes
        labels = tuple(map(classes.label, assessment.findings.class_ids))
        return cls(classes.categories, assessment.thresholds, assessment.scorer, labels)

    @classmethod
    def stored(cls, fields: dict) -> Learned:
        return cls(
            tuple(Category(**each) for each in fields['categories']),
            Thresholds.stored(fields['thresholds']),
            fields.get('rescoring') and Scorer.stored(fields['rescoring']),
            tuple(fields.get('labels', ())),
        )

    def applied_to(self, detections: Boxes, own: Thresholds) -> Boxes:
        """A model's detections on new photos, for which it has its ``own`` thresholds."""
        labels = np.array(self.labels or range(len(own.values)), np.intp)
        inputs = as_inputs(detections, own, labels)
        inputs = inputs[inputs.label != NO_CLASS]
        return self.scorer(inputs).applied_to(inputs) if self.scorer and len(inputs) else inputs

    def write(self, model: Path, path: Path) -> None:
        """Write a copy of the ``model`` file that holds this, in place of what it had learned."""
        about = read_about(model)
        about['learned'] = dict(
            categories=[dict(id=each.id, name=each.name) for each in self.categories],
            thresholds=asdict(self.thresholds),
            rescoring=self.scorer and self.scorer.to_json(),
            labels=self.labels,
        )
        tensors = safetensors.numpy.load(model.read_bytes())  # Windows cannot replace a mapped file
        write_atomically(path, safetensors.numpy.save(tensors, {METADATA_KEY: json.dumps(about)}))


def read_about(model: Path) -> dict:
    """All that a model's file holds besides its tensors."""
    try:
        with safetensors.safe_open(model, 'np') as file:
            return json.loads(file.metadata()[METADATA_KEY])
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{model} is damaged, or is not a model of mmcompletr's.") from error
