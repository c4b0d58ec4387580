"""A finished model as one safetensors file, which loads without unpickling code."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors
import safetensors.torch
from mmengine.runner import Runner
from torch import Tensor

from ..annotations import Category, InputError
from ..completion.learned import METADATA_KEY, Learned, read_about
from ..completion.thresholds import Thresholds
from ..formats.files import write_atomically
from .access import bare_model, training_set

WEIGHTS_FORMAT = 2


@dataclass(frozen=True, eq=False)
class Weights:
    """``scale`` is the working scale, or None for a model that sees whole images.

    What was ``learned`` from answers is written into the file later, by :meth:`Learned.write`.
    """

    tensors: dict[str, Tensor]
    categories: tuple[Category, ...]
    scale: float | None
    thresholds: Thresholds
    coarse_scales: tuple[float, ...] = ()
    learned: Learned | None = None

    @classmethod
    def of(cls, runner: Runner, thresholds: Thresholds) -> Weights:
        dataset = training_set(runner)
        scale, coarse_scales = map(dataset.metainfo.get, ('scale', 'coarse_scales'))
        tensors = bare_model(runner).state_dict()
        return cls(tensors, dataset.labels.categories, scale, thresholds, coarse_scales or ())

    def save(self, path: Path) -> None:
        about = dict(
            format_version=WEIGHTS_FORMAT,
            categories=[dict(id=each.id, name=each.name) for each in self.categories],
            scale=self.scale,
            coarse_scales=self.coarse_scales,
            thresholds=asdict(self.thresholds),
        )
        # Copied, because safetensors refuses the layers that MMDetection shares.
        tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in self.tensors.items()}
        write_atomically(path, safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(about)}))

    @classmethod
    def load(cls, path: Path) -> Weights:
        about = read_about(path)
        try:
            if about['format_version'] > WEIGHTS_FORMAT:
                raise InputError(f'{path} is from a newer mmcompletr: upgrade to open it.')
            return cls(
                safetensors.torch.load_file(path),
                tuple(Category(**each) for each in about['categories']),
                about['scale'],
                Thresholds.stored(about['thresholds']),
                tuple(about.get('coarse_scales', ())),
                about.get('learned') and Learned.stored(about['learned']),
            )
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged, or is not a model of mmcompletr's.") from error
