"""A finished run's model, for programs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..annotations import Boxes, InputError
from ..annotations.problems import Problem, raise_errors
from ..features.photo import ImageSource, Photo
from ..formats.images import measure_image
from ..formats.loading import StrPath
from ..formats.notebook import Detections
from ..labeling.learned import Learned
from ..labeling.thresholds import Thresholds, check_threshold
from ..runs.folder import RunFolder
from .configs import load_config
from .work_folders import trained_in

if TYPE_CHECKING:
    from ..engine.completer import TrainedCompleter


class Completer:
    """Loads a run's model once, and finds the objects on any image that it is called with.

    What the run has learned from answers applies here too.

    Attributes:
        categories: The classes, which a box's ``label`` indexes, and ``class_names`` their names.
        thresholds: The scores from which boxes are returned.

    Args:
        run: A folder written by :func:`complete` or :func:`train`, of which only ``config.py``
            and ``model.safetensors`` are read. Or a work folder of ``tools/train.py``, for its
            latest checkpoint, or one of its checkpoints.
        threshold: One score from which boxes are accepted, instead of the run's.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
    """

    def __init__(
        self, run: StrPath, *, threshold: float | None = None, device: str | None = None
    ) -> None:
        check_threshold(threshold)
        self._model = load_model(RunFolder(Path(run)), device)
        weights = self._model.weights
        self._learned = weights.learned or Learned(weights.categories, weights.thresholds)
        self.categories = self._learned.categories
        self.class_names = tuple(category.name for category in self.categories)
        self.thresholds = self._learned.thresholds.on_new_photos()
        if threshold is not None:
            self.thresholds = Thresholds.fixed(threshold, len(self.categories))

    def __call__(self, images: ImageSource | Sequence[ImageSource]) -> Detections:
        """The accepted boxes on a path, a PIL image, an RGB array of uint8, or a list of those.

        A box's ``image`` is the position in that list.
        """
        found = self.candidates(images).bare
        photos = (Photo.of(image).source for image in _as_list(images))
        return Detections.on(photos, found[self.thresholds.accepts(found)], self.categories)

    def candidates(self, images: ImageSource | Sequence[ImageSource]) -> Boxes:
        """Likewise, with the near misses too."""
        several = _as_list(images)
        try:
            seen = self._model(several)
        except InputError:
            raise_errors(_unreadable(several), abridge=False)
            raise
        found = self._learned.applied_to(seen, self._model.weights.thresholds.on_new_photos())
        return self.thresholds.candidates(found)


def load_model(folder: RunFolder, device: str | None) -> TrainedCompleter:
    config_file, weights_file = folder.model_files()
    if not weights_file.is_file():
        cfg, weights = trained_in(folder.root)
    elif not config_file.is_file():
        raise InputError(f'{folder.root} is no finished run: it has no {config_file.name}.')
    else:
        cfg = load_config(config_file)

        from ..engine.weights import Weights

        weights = Weights.load(weights_file)

    from ..engine.completer import TrainedCompleter

    return TrainedCompleter(cfg, weights, device)


def _as_list(images: Any) -> Sequence[ImageSource]:
    return images if isinstance(images, list | tuple) else [images]


def _unreadable(images: Sequence[ImageSource]) -> Iterator[Problem]:
    for path in (Path(image) for image in images if isinstance(image, str | PathLike)):
        try:
            measure_image(path)
        except InputError as error:
            yield Problem('', str(error))
