"""The one way in for label files: read, find the images, check, join."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PurePath

from typing_extensions import Unpack

from ..annotations import Annotations, InputError
from ..annotations.checks import check_classes, with_extents_for_sizes
from ..annotations.joining import join, join_subsets
from ..annotations.problems import Problem, counted, raise_errors, warning_notes
from ..annotations.split_names import without_split
from .archives import as_given, is_zip
from .image_folder import ImageFolder
from .reading import Choices, Reading
from .recognition import find_sources
from .registry import examine_dataset
from .sources import Source, as_datasets

StrPath = str | PathLike[str]
# How the note on images without labels ends.
UNLISTED = 'that no label file lists.'


def load_labels(
    paths: StrPath | Sequence[StrPath],
    images: StrPath | None = None,
    format: str | None = None,
    **choices: Unpack[Choices],
) -> Annotations:
    """Read label files into one checked dataset, with any warnings in its ``notes``.

    Args:
        paths: Label files, folders or zip files. Each counts as one annotator, unless it names
            its own or they are the splits of one dataset.
        images: The folder of images. With it, each image gets its path and its real size.
        format: The format of all files, instead of the one that each is recognised as.
        choices: See :class:`Choices`.

    Raises:
        InputError: With every error that was found.
    """
    labels, problems = check(paths, images, format, **choices)
    raise_errors(problems)
    return with_extents_for_sizes(labels.noting(*warning_notes(problems)))


def check(
    paths: StrPath | Sequence[StrPath],
    images: StrPath | None = None,
    format: str | None = None,
    **choices: Unpack[Choices],
) -> tuple[Annotations, list[Problem]]:
    """All that can be read of the label files, and every problem with them and their images."""
    given = label_paths(paths)
    files = list({path.resolve(): path for path in given}.values())
    if not files:
        raise InputError('Name at least one label file.')
    folder = None if images is None else ImageFolder(Path(images))
    datasets, problems = _find_datasets(files, format)
    parts = {}
    for name, dataset in zip(_short_names(datasets), datasets.values(), strict=True):
        with _recorded_in(problems):
            parts[name], found = examine_dataset(dataset, folder, **choices)
            problems += found
    labels = join({})
    with _recorded_in(problems):
        labels = join_subsets(parts) if _are_splits(parts.values()) else join(parts)
    archives = filter(is_zip, [*files, *label_paths(images or ())])
    labels = labels.replace(sources=(*labels.sources, *archives))
    problems += check_classes(labels, ', '.join(map(str, files)))
    if len(files) < len(given):
        labels = labels.noting('A file that is named twice is read once.')
    if folder and not any(problem.fatal for problem in problems):
        listed = {image.path for image in labels.images}
        if unlisted := sum(folder.root / file not in listed for file in folder.files):
            labels = labels.noting(f'Left out {counted(unlisted, "image")} in {images} {UNLISTED}')
    return labels, problems


def label_paths(paths: StrPath | Sequence[StrPath]) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]


def unlabelled_images(folder: StrPath, without: Container[PurePath] = ()) -> Annotations:
    """Every image in a folder, with its path and size, as a dataset without classes or boxes.

    Raises:
        InputError: With every image that cannot be read.
    """
    reading = Reading(Path(folder), images := ImageFolder(Path(folder)))
    if not images.files:
        raise InputError(f'{folder} holds no image.')
    for file in images.files:
        if file not in without:
            reading.add_image(str(file))
    reading.locate_images()
    raise_errors(reading.problems, abridge=False)  # `check` lists the rest only given labels
    return reading.labels().replace(notes=tuple(warning_notes(reading.problems)), sources=())


def _find_datasets(
    files: list[Path], format: str | None
) -> tuple[dict[Path, list[Source]], list[Problem]]:
    """The sources of each annotator's dataset, under the path to name it by."""
    found: dict[Path, list[Source]] = {}
    problems: list[Problem] = []
    for file in files:
        with _recorded_in(problems):
            found[file] = find_sources(file, format)
    singles = {sources[0]: file for file, sources in found.items() if len(sources) == 1}
    given_as = {source.path: file for source, file in singles.items()}
    for dataset in as_datasets(list(singles)):
        first, *others = (given_as[source.path] for source in dataset)
        found = {file: sources for file, sources in found.items() if file not in others}
        found[first] = dataset
    return found, problems


@contextmanager
def _recorded_in(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(Problem('', as_given(str(error))))


def _are_splits(parts: Iterable[Annotations]) -> bool:
    """Whether the files themselves say that each is other splits than the rest."""
    splits = [split for part in parts for split in {image.split for image in part.images}]
    return None not in splits and len(set(splits)) == len(splits)


def _short_names(files: dict[Path, list[Source]]) -> list[str]:
    """The shortest kind of name that tells the files apart: alice.json, or alice/result.json."""
    paths = [file.resolve() for file in files]
    spellings = (
        [
            path.stem if len(sources) == 1 else without_split(path.stem).strip('_-. ')
            for path, sources in zip(paths, files.values(), strict=True)
        ],
        [path.parent.name for path in paths],
        [path.name for path in paths],
    )
    distinct = (names for names in spellings if len(set(names) - {''}) == len(paths))
    return next(distinct, list(map(str, files)))
