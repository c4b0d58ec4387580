"""Which split each image of a YOLO dataset is in.

The paths in data.yaml and its lists were often written for another folder or machine, so they are
matched by their ends.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath

from ..annotations.names import as_path, without_suffix
from ..annotations.split_names import Split, strictest
from .files import read_text

Key = tuple[str, ...]


class Splits:
    """Images by where they and their label files lie below the dataset's folder."""

    def __init__(self, root: Path, places: Mapping[int, Sequence[PurePath]]) -> None:
        self.root = root
        self.lists: list[Path] = []
        self.unknown: list[str] = []
        self._below: defaultdict[Key, set[int]] = defaultdict(set)
        self._by_stem: defaultdict[str, set[int]] = defaultdict(set)
        for image, paths in places.items():
            for key in (_key(path.with_suffix('')) for path in paths):
                self._by_stem[key[-1]].add(image)
                for depth in range(len(key) + 1):
                    self._below[key[:depth]].add(image)

    def assign(self, entries: Mapping[Split, Sequence[str]]) -> dict[int, Split | None]:
        """From each split's folders and list files. Empty ones of validation become ``unknown``."""
        members = {split: set(self._images_of(split, entries[split])) for split in entries}
        # Ultralytics demands a val entry, so those without such a split repeat the training one.
        held_out = {s: m for s, m in members.items() if s == 'train' or m != members.get('train')}
        return {
            image: strictest(split for split in held_out if image in held_out[split])
            for image in set().union(*held_out.values())
        }

    def _images_of(self, split: Split, entries: Sequence[str]) -> Iterator[int]:
        for entry in entries:
            path = as_path(entry.strip())
            path = path.parent if '*' in path.name else path
            if path.suffix.lower() == '.txt':
                found = self._listed(path)
            else:
                found = self._ending_like(_key(path, is_folder=True))
            if not found and split == 'val':
                self.unknown.append(entry)
            yield from found

    def _listed(self, entry: PurePath) -> set[int]:
        parts = [part for part in entry.parts if part not in ('/', '..')]
        ends = (self.root.joinpath(*parts[start:]) for start in range(len(parts)))
        if not (file := next(filter(Path.is_file, ends), None)):
            return set()
        self.lists.append(file)
        found = set()
        for line in filter(None, map(str.strip, read_text(file).splitlines())):
            # A line may start from the list's folder. If not, that end is dropped again.
            key = _key(file.parent.relative_to(self.root) / str(without_suffix(as_path(line))))
            namesakes = self._by_stem.get(key[-1], set()) if key else set()
            found |= self._ending_like(key) & namesakes or (
                namesakes if len(namesakes) == 1 else set()
            )
        return found

    def _ending_like(self, key: Key) -> set[int]:
        ends = (key[start:] for start in range(len(key) or 1))
        return next((self._below[end] for end in ends if end in self._below), set())


def _key(path: PurePath, is_folder: bool = False) -> Key:
    """An image and its label file have one key."""
    parts = [part.casefold() for part in path.parts]
    folders, name = (parts, []) if is_folder else (parts[:-1], parts[-1:])
    return (*(part for part in folders if part not in ('/', '..', 'images', 'labels')), *name)
