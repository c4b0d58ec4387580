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
from ..features.tiling import Scales
from ..formats.files import write_atomically
from ..labeling.learned import METADATA_KEY, Learned, read_about
from ..labeling.thresholds import Thresholds
from .access import bare_model, training_set

WEIGHTS_FORMAT = 3


@dataclass(frozen=True, eq=False)
class Weights:
    """``scale``, ``coarse_scales`` and ``stretch`` are those of :class:`Scales`.

    What was ``learned`` from answers is written into the file later, by :meth:`Learned.write`.
    """

    tensors: dict[str, Tensor]
    categories: tuple[Category, ...]
    scale: float | None
    thresholds: Thresholds
    coarse_scales: tuple[float, ...] = ()
    stretch: float = 1
    learned: Learned | None = None

    @property
    def scales(self) -> Scales:
        return Scales(self.scale, self.coarse_scales, self.stretch)

    @classmethod
    def of(cls, runner: Runner, thresholds: Thresholds) -> Weights:
        dataset = training_set(runner)
        scales = Scales.stored(dataset.metainfo)._asdict()
        tensors = bare_model(runner).state_dict()
        return cls(tensors, dataset.labels.categories, thresholds=thresholds, **scales)

    def save(self, path: Path) -> None:
        about = dict(
            format_version=WEIGHTS_FORMAT,
            categories=[dict(id=each.id, name=each.name) for each in self.categories],
            **self.scales._asdict(),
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
            scales = Scales.stored(about)
            return cls(
                # Not mapped, as Windows could then not replace the file.
                safetensors.torch.load(path.read_bytes()),
                tuple(Category(**each) for each in about['categories']),
                about['scale'],
                Thresholds.stored(about['thresholds']),
                scales.coarse_scales,
                scales.stretch,
                about.get('learned') and Learned.stored(about['learned']),
            )
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged, or is not a model of mmcompletr's.") from error
