"""Which files the splits of a YOLO dataset name.

The paths in data.yaml and its lists were often written for another folder or machine, so they are
matched by their ends.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath

from ...annotations.names import as_path, without_suffix
from ...annotations.split_names import Split, split_named, strictest
from ..files import read_text

Key = tuple[str, ...]

_TWINS = ('images', 'labels')


class Splits:
    """The splits of images and label files, which are given by their paths in the dataset.

    Attributes:
        lists: The list files that were read.
        unmatched: The split and the entry, for each that names none of the files.
    """

    def __init__(
        self, root: Path, files: Iterable[PurePath], entries: Mapping[Split, Sequence[str]]
    ) -> None:
        self.lists: list[Path] = []
        self.unmatched: list[tuple[Split, str]] = []
        self._root = root
        self._below: defaultdict[Key, set[PurePath]] = defaultdict(set)
        self._by_stem: defaultdict[str, set[PurePath]] = defaultdict(set)
        for file in files:
            self._by_stem[(key := key_of(file))[-1]].add(file)
            for depth in range(len(key) + 1):
                self._below[key[:depth]].add(file)
        members = {
            split: set().union(*(self._named(split, entry, entries) for entry in entries[split]))
            for split in entries
        }
        # Ultralytics demands a val entry, so those without such a split repeat the training one.
        self._members = {
            s: m for s, m in members.items() if s == 'train' or m != members.get('train')
        }

    def of(self, *files: PurePath | None) -> Split | None:
        return strictest(s for s, members in self._members.items() if not members.isdisjoint(files))

    def _named(
        self, split: Split, entry: str, entries: Mapping[Split, Sequence[str]]
    ) -> set[PurePath]:
        path = as_path(entry.strip())
        path = path.parent if '*' in path.name else path
        key = _folders(path)
        found = self._listed(path) if path.suffix.lower() == '.txt' else self._ending_like(key)
        from_elsewhere = not found and entry in entries.get('train', ())
        if path.name in _TWINS and (not key or (from_elsewhere and not split_named(key[-1]))):
            # The dataset's own folder of images, and not all that lies beside it.
            found = {file for file in self._below[()] if file.parts[0].lower() in _TWINS}
        if not found:
            self.unmatched.append((split, entry))
        return found

    def _listed(self, entry: PurePath) -> set[PurePath]:
        parts = [part for part in entry.parts if part not in ('/', '..')]
        ends = (self._root.joinpath(*parts[start:]) for start in range(len(parts)))
        if not (file := next(filter(Path.is_file, ends), None)):
            return set()
        self.lists.append(file)
        found = set()
        for line in filter(None, map(str.strip, read_text(file).splitlines())):
            # A line may start from the list's folder. If not, that end is dropped again.
            key = _folders(file.parent.relative_to(self._root) / as_path(line).parent)
            key += (without_suffix(as_path(line)).name.casefold(),)
            namesakes = self._by_stem.get(key[-1], set())
            found |= self._ending_like(key) & namesakes or (
                namesakes if len(set(map(key_of, namesakes))) == 1 else set()
            )
        return found

    def _ending_like(self, key: Key) -> set[PurePath]:
        ends = (key[start:] for start in range(len(key) or 1))
        return next((self._below[end] for end in ends if end in self._below), set())


def key_of(file: PurePath) -> Key:
    """An image and its label file have one key."""
    return *_folders(file.parent), file.stem.casefold()


def _folders(path: PurePath) -> Key:
    parts = (part.casefold() for part in path.parts)
    return tuple(part for part in parts if part not in ('/', '..', *_TWINS))
