"""What a run has learned beyond its weights. It is kept in the model's file, to travel with it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors
import safetensors.numpy

from ..annotations import Category, InputError
from ..formats.files import write_atomically
from .assessment import Assessment
from .rescoring import Rescoring
from .thresholds import Thresholds

METADATA_KEY = 'mmcompletr'


@dataclass(frozen=True, eq=False)
class Learned:
    """Answers may have added ``categories``. The ``thresholds`` apply after any ``rescoring``."""

    categories: tuple[Category, ...]
    thresholds: Thresholds
    rescoring: Rescoring | None = None

    @classmethod
    def of(cls, assessment: Assessment) -> Learned:
        categories = assessment.evidence.labels.categories
        return cls(categories, assessment.thresholds, assessment.rescoring)

    @classmethod
    def stored(cls, fields: dict) -> Learned:
        return cls(
            tuple(Category(**each) for each in fields['categories']),
            Thresholds.stored(fields['thresholds']),
            fields.get('rescoring') and Rescoring.stored(fields['rescoring']),
        )

    def write(self, model: Path, path: Path) -> None:
        """Write a copy of the ``model`` file that holds this, in place of what it had learned."""
        about = read_about(model)
        about['learned'] = dict(
            categories=[dict(id=each.id, name=each.name) for each in self.categories],
            thresholds=asdict(self.thresholds),
            rescoring=self.rescoring and self.rescoring.to_json(),
        )
        tensors = safetensors.numpy.load_file(model)
        write_atomically(path, safetensors.numpy.save(tensors, {METADATA_KEY: json.dumps(about)}))


def read_about(model: Path) -> dict:
    """All that a model's file holds besides its tensors."""
    try:
        with safetensors.safe_open(model, 'np') as file:
            return json.loads(file.metadata()[METADATA_KEY])
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{model} is damaged, or is not a model of mmcompletr's.") from error
