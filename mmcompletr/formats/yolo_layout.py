"""Where a YOLO dataset keeps its classes, label files and splits."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..annotations import InputError
from ..annotations.names import as_path
from .files import read_text, read_yaml, walk
from .values import expect, text, whole

MAX_CLASSES = 100_000

_CLASS_LISTS = ('classes.txt', 'obj.names', '_darknet.labels')
_YAML_SUFFIXES = ('.yaml', '.yml')
_NOT_LABELS = re.compile(r'(classes|train|val|valid|test|readme.*|requirements|license)\.txt')


def may_name_classes(path: Path) -> bool:
    return path.suffix.lower() in _YAML_SUFFIXES or path.name.lower() in _CLASS_LISTS


@dataclass(frozen=True)
class Layout:
    """A dataset's folder, the file that names its classes and, if that is YAML, what it holds."""

    root: Path
    class_file: Path | None
    settings: dict[str, Any]

    @classmethod
    def find(cls, path: Path) -> Layout:
        """From the dataset's folder, its ``labels`` folder, or the file of its classes."""
        class_file, settings = _find_class_file(path)
        root = path if path.is_dir() else path.parent
        # A copied dataset's `path` may still name the original, so the labels at hand come first.
        if class_file and isinstance(settings.get('path'), str) and not (root / 'labels').is_dir():
            named = (class_file.parent / settings['path'].replace('\\', '/')).resolve()
            if named.is_dir() and (root.resolve() in named.parents or not _label_files(root)):
                root = named
        return cls(root, class_file, settings)

    def label_files(self) -> list[Path]:
        return _label_files(self.root)

    def classes(self) -> dict[int, str]:
        """Their names by number; empty if no file gives them."""
        file, names = self.class_file, self.settings.get('names')
        if file is None:
            return {}
        if not self.settings:
            names = [line.strip() for line in read_text(file).rstrip().splitlines()] or ['']
            if '' in names:
                raise InputError(
                    f'{file}, line {names.index("") + 1}: an empty line leaves the class numbers '
                    'in doubt. Remove it, or name that class.'
                )
        elif not names:
            names = list(range(min(whole(self.settings.get('nc'), f'{file}: nc'), MAX_CLASSES)))
        if not isinstance(names, dict):
            names = dict(enumerate(expect(names, list, f'{file}: names')))
        numbered = (
            (whole(key, f'{file}: a class number'), text(name, f'{file}: a class name'))
            for key, name in names.items()
        )
        return dict(sorted(numbered))

    def splits(self) -> dict[Path, str]:
        """The split of each folder, list file and listed image that the YAML names."""
        split_of: dict[Path, str] = {}
        for split in ('train', 'val', 'test'):
            entries = self.settings.get(split) or []
            for entry in entries if isinstance(entries, list) else [entries]:
                path = self._resolve(text(entry, f'{self.class_file}: {split}'))
                listed = read_text(path).splitlines() if path.is_file() else []
                for member in (path, *map(self._resolve, filter(str.strip, listed))):
                    split_of.setdefault(member, split)
        return split_of

    def _resolve(self, entry: str) -> Path:
        """Roboflow's ../train/images means train/images."""
        parts = (part for part in as_path(entry.strip()).parts if part != '..')
        return self.root.joinpath(*parts).resolve()


def _find_class_file(path: Path) -> tuple[Path | None, dict[str, Any]]:
    files = [path]
    if path.is_dir():
        files = sorted(walk(path), key=lambda file: (len(file.parts), file.stem != 'data'))
        if path.resolve().name == 'labels':
            files += sorted(path.resolve().parent.iterdir())
    for file in files:
        if file.suffix.lower() in _YAML_SUFFIXES:
            content = read_yaml(file)
            settings = {k.lower(): content[k] for k in content} if isinstance(content, dict) else {}
            if settings.keys() & {'names', 'nc'}:
                return file, settings
            if file == path or file.stem == 'data':
                raise InputError(f'{file}: there is no "names" list of the classes.')
    return next((file for file in files if file.name.lower() in _CLASS_LISTS), None), {}


def _label_files(root: Path) -> list[Path]:
    files = [file for file in walk(root) if file.suffix.lower() == '.txt']
    if proper := [file for file in files if 'labels' in file.relative_to(root).parts]:
        return [file for file in proper if file.name.lower() not in _CLASS_LISTS]
    return [file for file in files if not _NOT_LABELS.fullmatch(file.name.lower())]
