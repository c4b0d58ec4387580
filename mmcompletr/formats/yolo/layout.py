"""Where a YOLO dataset keeps its classes, label files and splits."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from os.path import commonpath, isdir
from pathlib import Path
from typing import Any

from boltons.iterutils import partition

from ...annotations import InputError
from ...annotations.split_names import Split, split_named
from ..files import read_head, read_json, read_text, read_yaml, walk
from ..values import expect, text, whole

MAX_CLASSES = 100_000
# Ultralytics skips an image whose rows have a sixth column, so scores and origins go here.
SIDE_FILE = 'mmcompletr.json'

_CLASS_LISTS = ('classes.txt', '_darknet.labels', '_classes.txt')
_YAML_SUFFIXES = ('.yaml', '.yml')
_ROW = re.compile(rb'^\W*\d[\d.]*([ \t,;]+[-+\d.eE]+){4}', re.MULTILINE)


def may_name_classes(path: Path) -> bool:
    return path.suffix.lower() in _YAML_SUFFIXES or _lists_classes(path)


def _lists_classes(path: Path) -> bool:
    return path.name.lower() in _CLASS_LISTS or path.suffix.lower() == '.names'


def holds_rows(path: Path) -> bool:
    return not may_name_classes(path) and any(map(_ROW.match, read_head(path).splitlines()))


@dataclass(frozen=True)
class Layout:
    """A dataset's folder, the file that names its classes and, if that is YAML, what it holds."""

    root: Path
    class_file: Path | None
    settings: dict[str, Any]

    @classmethod
    def find(cls, path: Path) -> Layout:
        """From the dataset's folder, a folder of its labels, or the file of its classes."""
        class_file, settings = _find_class_file(path)
        root = path if path.is_dir() else path.parent
        if root.name == 'labels' and (root.parent / 'images').is_dir():
            root = root.parent
        if class_file and settings:
            root = _declared_root(root, class_file, settings)
        return cls(root, class_file, settings)

    @property
    def notes_file(self) -> Path | None:
        """Label Studio's."""
        file = (self.class_file.parent if self.class_file else self.root) / 'notes.json'
        return file if file.is_file() else None

    @property
    def keypoint_shape(self) -> tuple[int, int]:
        """How many keypoints follow a box, and how many values each has."""
        what = f'{self.class_file}: kpt_shape'
        shape = [
            whole(n, what) for n in expect(self.settings.get('kpt_shape') or [0, 3], list, what)
        ]
        if len(shape) != 2 or shape[0] not in range(MAX_CLASSES) or shape[1] not in (2, 3):
            raise InputError(f'{what} must be [POINTS, 2 or 3] (found {shape})')
        return shape[0], shape[1]

    @property
    def has_rows(self) -> bool:
        return _has_rows(self.root)

    def text_files(self) -> tuple[list[Path], list[Path]]:
        """The label files with any notes and lists among them, and apart from those predictions.

        Ultralytics saves these in a ``labels`` folder, with its pictures beside it.
        """
        files = _text_files(self.root)
        homes = {file: self._home_of(file) for file in files}
        proper = {home for home in set(homes.values()) if (home / 'images').is_dir()}
        others = set(homes.values()) - proper - {self.root}
        results = {home for home in others if not split_named(home.name)}
        return partition(files, lambda file: not proper or homes[file] not in results)

    def _home_of(self, file: Path) -> Path:
        """The folder that holds a file's ``labels`` folder."""
        return self.root.joinpath(*takewhile('labels'.__ne__, file.relative_to(self.root).parts))

    def classes(self) -> dict[int, str]:
        """Their names by number; empty if no file gives them."""
        file, names = self.class_file, self.settings.get('names')
        if not self.settings:
            return self._listed_classes()
        if not names:
            names = list(range(min(whole(self.settings.get('nc'), f'{file}: nc'), MAX_CLASSES)))
        if not isinstance(names, dict):
            names = dict(enumerate(expect(names, list, f'{file}: names')))
        numbered = (
            (whole(key, f'{file}: a class number'), text(name, f'{file}: a class name'))
            for key, name in names.items()
        )
        return dict(sorted(numbered))

    def _listed_classes(self) -> dict[int, str]:
        names = []
        if file := self.class_file:
            names = _lines(file) or ['']
            if '' in names:
                raise InputError(
                    f'{file}, line {names.index("") + 1}: an empty line leaves the class numbers '
                    'in doubt. Remove it, or name that class.'
                )
        noted = self._noted_classes()
        # Label Studio's rows use the ids in notes.json. Other names in the list are later edits.
        edited = names and set(names) != set(noted.values())
        in_order = list(noted) == list(range(len(noted)))
        return dict(enumerate(names)) if edited and in_order else dict(sorted(noted.items()))

    def _noted_classes(self) -> dict[int, str]:
        notes = read_json(file) if (file := self.notes_file) else {}
        listed = notes.get('categories', []) if isinstance(notes, dict) else []
        entries = [expect(e, dict, f'{file}: categories') for e in expect(listed, list, str(file))]
        return {
            whole(entry.get('id'), f'{file}: id'): text(entry.get('name'), f'{file}: name')
            for entry in entries
        }

    def split_entries(self) -> dict[Split, list[str]]:
        """The folders and list files of each split: from the YAML, Darknet's .data, or by name."""
        darknet = (
            (key.strip(), value.partition('#')[0])
            for file in sorted(self.root.glob('*.data'))
            for key, _, value in (line.partition('=') for line in read_text(file).splitlines())
        )
        lists = {file.stem: file.name for file in self.root.glob('*.txt') if not holds_rows(file)}
        return _entries(self.settings) or _entries(dict(darknet)) or _entries(lists)


def _entries(settings: dict[str, Any]) -> dict[Split, list[str]]:
    entries: dict[Split, list[str]] = defaultdict(list)
    for key, value in settings.items():
        if (split := split_named(key)) and value not in ('', 'null', '~'):
            entries[split] += map(str, value if isinstance(value, list) else [value])
    return dict(entries)


def _declared_root(given: Path, file: Path, settings: dict[str, Any]) -> Path:
    """A copied dataset's paths may still name the original, so the labels at hand come first."""
    if (given / 'labels').is_dir():
        return given
    named = (file.parent / str(settings.get('path', '.')).replace('\\', '/')).resolve()
    if given.resolve() in named.parents and _has_rows(named):
        return named
    if _has_rows(given):
        return given
    paths = (named / entry for entries in _entries(settings).values() for entry in entries)
    found = [path.resolve() for path in paths if isdir(path)]  # noqa: PTH112, raises on long names
    if found and 'path' not in settings:
        return Path(commonpath([Path(*takewhile('images'.__ne__, path.parts)) for path in found]))
    return named if 'path' in settings and named.is_dir() else given


def _has_rows(folder: Path) -> bool:
    return any(map(holds_rows, _text_files(folder)))


def _find_class_file(path: Path) -> tuple[Path | None, dict[str, Any]]:
    files = [path]
    if path.is_dir():
        files = sorted(walk(path), key=lambda file: (len(file.parts), file.stem != 'data'))
        files += _files_above(path.resolve())
    for file in files:
        if file.suffix.lower() in _YAML_SUFFIXES:
            content = read_yaml(file)
            settings = {k.lower(): content[k] for k in content} if isinstance(content, dict) else {}
            if settings.keys() & {'names', 'nc'}:
                return file, settings
            if file == path or file.stem == 'data':
                raise InputError(f'{file}: there is no "names" list of the classes.')
    lists = list(filter(_lists_classes, files))
    return _longest_list([file for file in lists if file.is_relative_to(path)] or lists[:1]), {}


def _longest_list(lists: list[Path]) -> Path | None:
    """labelImg leaves a classes.txt in each folder that it saves to, and these must agree."""
    names = {file: _lines(file) for file in lists if file.name == lists[0].name}
    longest = max(names, key=lambda file: len(names[file]), default=None)
    for file in names:
        if longest and names[file] != names[longest][: len(names[file])]:
            raise InputError(f'{longest} and {file} differ. Name their folders one by one.')
    return longest


def _lines(file: Path) -> list[str]:
    return [line.strip() for line in read_text(file).rstrip().splitlines()]


def _files_above(folder: Path) -> Iterator[Path]:
    """For a folder such as set/labels/val, what lies in the folders up to the dataset's."""
    while folder.name == 'labels' or split_named(folder.name):
        folder = folder.parent
        yield from sorted(filter(Path.is_file, folder.iterdir()))


def _text_files(root: Path) -> list[Path]:
    files = [f for f in walk(root) if f.suffix.lower() == '.txt' and not may_name_classes(f)]
    return [file for file in files if 'labels' in file.relative_to(root).parts] or files
