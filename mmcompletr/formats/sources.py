"""Telling the label files that are splits of one dataset from those that are annotators'."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from boltons.iterutils import bucketize

from ..annotations.split_names import split_mentioned, split_named, without_split


class Source(NamedTuple):
    """A label file or folder to read.

    Attributes:
        home: The folder that the user gave, which may also hold the images.
        subset: The name of the part of its dataset that it is, such as ``valid``.
    """

    format: str
    path: Path
    home: Path | None = None
    subset: str | None = None


def as_datasets(sources: Sequence[Source]) -> list[list[Source]]:
    """Group the sources by dataset, each with its subset.

    A file named test.json is a split only beside another split, unless a tool gave it that name.
    """
    if splits := _as_splits(sources):
        return [splits]
    datasets = []
    for group in bucketize(sources, lambda s: without_split(str(s.path.absolute()))).values():
        if splits := _as_splits(group):
            datasets.append(splits)
        else:
            datasets += [[source._replace(subset=_tools_subset(source))] for source in group]
    return datasets


def _as_splits(sources: Sequence[Source]) -> list[Source] | None:
    """The sources with their subsets, if they are several and each is another."""
    paths = [source.path.absolute().parts for source in sources]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
    names = [
        _tools_subset(source) or _innermost_split(parts[shared:], source.path.is_file())
        for source, parts in zip(sources, paths, strict=True)
    ]
    if len({split_mentioned(name) or name for name in names if name}) == len(names) > 1:
        return [source._replace(subset=name) for source, name in zip(sources, names, strict=True)]
    return None


def _innermost_split(parts: Sequence[str], is_file: bool) -> str | None:
    """A folder's name is kept whole, as the images may lie in a folder of that name."""
    if is_file and parts and (split := split_mentioned(parts[-1])):
        return split
    return next(filter(split_mentioned, reversed(parts)), None)


def _tools_subset(source: Source) -> str | None:
    """Roboflow's valid/_annotations.*, YOLO's labels/val, COCO's and CVAT's instances_val.json."""
    path = source.path.absolute()
    if path.name.startswith('_annotations.') and split_named(path.parent.name):
        return path.parent.name
    if path.parent.name == 'labels' and split_named(path.name) and path.is_dir():
        return path.name
    if (subset := path.stem.removeprefix('instances_')) != path.stem:
        has_own_images = (path.parent.parent / 'images' / subset).is_dir()
        return subset if split_named(subset) or has_own_images or subset == 'default' else None
    return None
