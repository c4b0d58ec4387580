"""Finding the file that a label file's image name means."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..annotations import InputError
from ..annotations.names import (
    IMAGE_SUFFIXES,
    as_path,
    best_matches,
    loose_name,
    without_upload_prefix,
)
from .files import walk
from .images import Frame, measure_image


class ImageFolder:
    """The images below one folder, by their paths relative to it."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f'{root} is not a folder.')
        self.root = root
        self._frames: dict[PurePosixPath, Frame] = {}

    @cached_property
    def files(self) -> list[PurePosixPath]:
        images = (path for path in walk(self.root) if path.suffix.lower() in IMAGE_SUFFIXES)
        return [PurePosixPath(path.relative_to(self.root).as_posix()) for path in images]

    @cached_property
    def _namesakes(self) -> dict[str, dict[PurePosixPath, PurePosixPath]]:
        index: dict[str, dict[PurePosixPath, PurePosixPath]] = defaultdict(dict)
        for file in self.files:
            index[loose_name(file)][file] = file
        return index

    def find(self, name: str) -> PurePosixPath:
        """The file at exactly that path, or else the one that is clearly most like it."""
        path = as_path(name)
        if not path.is_absolute() and '..' not in path.parts and self._has(path):
            return path
        # The folder's own name may be part of the path: train/1.jpg with --images train.
        inside = self.root.resolve().name
        if inside in path.parent.parts and not path.is_absolute():
            path = PurePosixPath(*path.parts[path.parts.index(inside) + 1 :])
        # A prefix of digits alone stays in the index, as it may be a date.
        keys = {loose_name(path), loose_name(PurePosixPath(path.name))}
        found = best_matches(path, {k: v for key in keys for k, v in self._namesakes[key].items()})
        if len(found) > 1:
            raise InputError(f'several files could be meant ({", ".join(map(str, found[:5]))})')
        if not found:
            missing = without_upload_prefix(path).name
            raise InputError(f'the image is missing (no {missing} at that path in {self.root})')
        return found[0]

    def frame(self, file: PurePosixPath) -> Frame:
        if file not in self._frames:
            try:
                self._frames[file] = measure_image(self.root / file)
            except InputError as error:
                raise InputError(f'the image is unreadable ({error})') from error
        return self._frames[file]

    def _has(self, path: PurePosixPath) -> bool:
        try:
            return (self.root / path).is_file()
        except OSError:  # a name too long for the file system
            return False
