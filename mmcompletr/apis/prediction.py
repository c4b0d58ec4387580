"""Applying a finished run to new images."""

from pathlib import Path

from ..annotations import Annotations, Boxes, Image, InputError
from ..completion.result import Completion
from ..formats.image_folder import ImageFolder
from ..formats.images import measure_image
from ..formats.loading import StrPath
from .completer import Completer
from .publishing import writing
from .results import write_completion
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
    completer = Completer(run, threshold=threshold, device=device)
    folder, files = RunFolder(Path(out)), ImageFolder(Path(images)).files
    if not files:
        raise InputError(f'{images} holds no image.')
    paths = [Path(images, file) for file in files]
    with writing(folder, 'predict', folder.results(to), paths):
        listed = tuple(
            Image(id, str(file), frame.width, frame.height, path=path)
            for id, (file, path) in enumerate(zip(files, paths, strict=True), start=1)
            for frame in [measure_image(path)]
        )
        given = Annotations(listed, completer.categories, Boxes.of())
        found = Completion(given, completer.candidates(paths), completer.thresholds, trained=False)
        return write_completion(found, folder, to)
