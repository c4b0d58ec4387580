"""A finished run's model, for programs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..annotations import Boxes, InputError
from ..completion.thresholds import Thresholds, check_threshold
from ..formats.loading import StrPath
from .configs import load_config
from .run_folder import RunFolder

if TYPE_CHECKING:
    from ..engine.resident_model import ImageSource


class Completer:
    """Loads a run's model once, and finds the objects on any image that it is called with.

    Attributes:
        categories: The classes, which a box's ``label`` indexes, and ``class_names`` their names.
        thresholds: The scores from which boxes are returned.

    Args:
        run: A folder written by :func:`complete`. Only its ``config.py`` and
            ``model.safetensors`` are read.
        threshold: One score from which boxes are accepted, instead of the run's.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
    """

    def __init__(
        self, run: StrPath, *, threshold: float | None = None, device: str | None = None
    ) -> None:
        check_threshold(threshold)
        config_file, weights_file = RunFolder(Path(run)).model_files()
        for needed in (weights_file, config_file):
            if not needed.is_file():
                raise InputError(
                    f'{run} is no finished run of `complete`: it has no {needed.name}.'
                )
        cfg = load_config(config_file)

        from ..engine.resident_model import ResidentModel
        from ..engine.weights import Weights

        weights = Weights.load(weights_file)
        self._model = ResidentModel(cfg, weights, device)
        self.categories = weights.categories
        self.class_names = tuple(category.name for category in self.categories)
        self.thresholds = weights.thresholds.on_new_photos()
        if threshold is not None:
            self.thresholds = Thresholds.fixed(threshold, len(self.categories))

    def __call__(self, images: ImageSource | Sequence[ImageSource]) -> Boxes:
        """The accepted boxes on a path, on an RGB array of uint8, or on a list of those.

        A box's ``image`` is the position in that list.
        """
        found = self.candidates(images)
        return found[self.thresholds.accepts(found)]

    def candidates(self, images: ImageSource | Sequence[ImageSource]) -> Boxes:
        """Likewise, with the near misses too."""
        several = images if isinstance(images, list | tuple) else [images]
        return self.thresholds.candidates(self._model.sight(several).boxes)
