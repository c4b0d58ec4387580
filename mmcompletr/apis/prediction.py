"""Applying a finished run to new images."""

from collections.abc import Iterable
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from .. import formats
from ..annotations import Annotations, Boxes, Category, Image, InputError
from ..completion.merging import distinct
from ..completion.result import Completion
from ..completion.thresholds import Thresholds
from ..formats.image_folder import ImageFolder
from ..formats.images import measure_image
from ..formats.loading import StrPath
from .configs import load_config
from .publishing import writing
from .results import check_threshold, write_completion
from .run_folder import RunFolder


def predict(
    run: StrPath,
    images: StrPath,
    out: StrPath,
    *,
    threshold: float | None = None,
    device: str | None = None,
    to: str | None = None,
) -> Completion:
    """Find the objects in every image below ``images``, and write them into ``out``.

    Args:
        run: A folder written by :func:`complete`. Only its ``config.py`` and
            ``model.safetensors`` are read.
        threshold: One score from which boxes are accepted, instead of the run's.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
        to: A second format for the labels.
    """
    source, folder = RunFolder(Path(run)), RunFolder(Path(out))
    check_threshold(threshold)
    config_file, weights_file = source.model_files()
    for needed in (weights_file, config_file):
        if not needed.is_file():
            raise InputError(f'{run} is no finished run of `complete`: it has no {needed.name}.')
    files = ImageFolder(Path(images)).files
    if not files:
        raise InputError(f'{images} holds no image.')
    with writing(folder, 'predict', folder.results(to), [Path(images, file) for file in files]):
        found = _detect(config_file, weights_file, Path(images), files, threshold, device)
        return write_completion(found, folder, to)


def _detect(
    config_file: Path,
    weights_file: Path,
    images: Path,
    files: Iterable[PurePath],
    threshold: float | None,
    device: str | None,
) -> Completion:
    cfg = load_config(config_file)

    from ..engine.detection import run_detector
    from ..engine.runner import build_dataset, build_model
    from ..engine.weights import Weights

    weights = Weights.load(weights_file)
    with TemporaryDirectory() as temporary:
        listing = Path(temporary, 'images.json')
        formats.write(_unlabelled(list(map(str, files)), images, weights.categories), listing)
        dataset = build_dataset(cfg, listing, images, weights.scale)
    found = distinct(run_detector(build_model(cfg, weights, device), dataset))
    thresholds = Thresholds(weights.thresholds.values, 'fixed')
    if threshold is not None:
        thresholds = Thresholds.fixed(threshold, dataset.num_classes)
    given = dataset.labels.replace(sources=(), notes=())
    found = thresholds.candidates(found)
    return Completion(given, found, thresholds, trained=False)


def _unlabelled(names: list[str], root: Path, categories: tuple[Category, ...]) -> Annotations:
    images = (Image(id, name, *_size(root / name)) for id, name in enumerate(names, start=1))
    return Annotations(tuple(images), categories, Boxes.of())


def _size(path: Path) -> tuple[int, int]:
    frame = measure_image(path)
    return frame.width, frame.height
