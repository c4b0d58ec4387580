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
from ..runs.settings import parse_settings
from .configs import load_config
from .stored_configs import for_prediction, use_stored_model
from .work_folders import trained_in

if TYPE_CHECKING:
    from ..engine.completer import TrainedCompleter


class Completer:
    """Loads a run's model once, and finds the objects on any image that it is called with.

    What the run has learned from answers applies here too.

    Attributes:
        categories: The classes, which a box's ``label`` indexes, and ``class_names`` their names.
        thresholds: The scores from which boxes are returned.
        model: The loop that detects, which knows nothing of answers or thresholds.

    Args:
        run: A folder written by :func:`complete` or :func:`train`, of which only ``config.py``
            and ``model.safetensors`` are read. Or a work folder of ``tools/train.py``, for its
            latest checkpoint, or one of its checkpoints.
        threshold: One score from which boxes are accepted, instead of the run's.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
        config: For a run with modules that are not mmcompletr's. Unlike the run's own, it is run.
    """

    def __init__(
        self,
        run: StrPath,
        *,
        threshold: float | None = None,
        device: str | None = None,
        config: StrPath | None = None,
    ) -> None:
        check_threshold(threshold)
        self.model = load_model(RunFolder(Path(run)), device, config)
        weights = self.model.weights
        self._learned = weights.learned or Learned(weights.categories, weights.thresholds)
        self.categories = self._learned.categories
        self.class_names = tuple(category.name for category in self.categories)
        self.thresholds = self._learned.thresholds.on_new_photos()
        if threshold is not None:
            self.thresholds = Thresholds.fixed(
                threshold, len(self.categories), self.thresholds.calibrated
            )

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
            seen = self.model(several)
        except InputError:
            raise_errors(_unreadable(several), abridge=False)
            raise
        return self.scored(seen)

    def scored(self, seen: Boxes) -> Boxes:
        """The candidates among the ``model``'s own detections."""
        found = self._learned.applied_to(seen, self.model.weights.thresholds.on_new_photos())
        return self.thresholds.candidates(found)


def load_model(
    folder: RunFolder, device: str | None, config: StrPath | None = None
) -> TrainedCompleter:
    """The run's own config is read as data. One that the user gives is run, as any config is."""
    config_file, weights_file = folder.model_files()
    weights, text = None, None
    if not weights_file.is_file():
        config_file, (text, weights) = folder.root, trained_in(folder.root)
    elif not (config or config_file.is_file()):
        raise InputError(f'{folder.root} is no finished run: it has no {config_file.name}.')
    stored = text or (config_file.read_bytes() if config_file.is_file() else '')
    if config:
        use_stored_model(cfg := load_config(config), stored, config_file)
    else:
        cfg = for_prediction(parse_settings(stored, config_file), config_file)

    from ..engine.completer import TrainedCompleter
    from ..engine.weights import Weights

    return TrainedCompleter(cfg, weights or Weights.load(weights_file), device)


def _as_list(images: Any) -> Sequence[ImageSource]:
    return images if isinstance(images, list | tuple) else [images]


def _unreadable(images: Sequence[ImageSource]) -> Iterator[Problem]:
    for path in (Path(image) for image in images if isinstance(image, str | PathLike)):
        try:
            measure_image(path)
        except InputError as error:
            yield Problem('', str(error))
