"""Finding the file that a label file's image name means."""

from __future__ import annotations

from functools import cached_property
from os.path import isfile
from pathlib import Path, PurePosixPath

from ..annotations import InputError
from ..annotations.names import (
    IMAGE_FOLDERS,
    IMAGE_SUFFIXES,
    ORIGINAL_SUFFIXES,
    NameIndex,
    as_path,
)
from ..annotations.split_names import split_mentioned, split_of_folders
from .archives import opened
from .files import walk
from .images import Frame, measure_image


class MissingImage(InputError):
    def __init__(self, name: str, where: str) -> None:
        super().__init__(f'the image is missing ({where})')
        self.name = name


class ImageFolder:
    """The images below one folder, or in a zip file, by their paths relative to it."""

    def __init__(self, root: Path) -> None:
        self.root = opened(root)
        if not self.root.is_dir():
            raise InputError(f'{root} is not a folder.')

    @classmethod
    def of_dataset(cls, root: Path) -> ImageFolder | None:
        """The images that a dataset's own folder holds, if it holds any."""
        usual = (child for child in sorted(root.iterdir()) if child.name.lower() in IMAGE_FOLDERS)
        folders = map(cls, filter(Path.is_dir, [*usual, root]))
        return next((folder for folder in folders if folder.files), None)

    @cached_property
    def files(self) -> list[PurePosixPath]:
        """All of them, less a camera's originals that have a converted copy beside them."""
        images = (path for path in walk(self.root) if path.suffix.lower() in IMAGE_SUFFIXES)
        files = [PurePosixPath(path.relative_to(self.root).as_posix()) for path in images]
        originals = {file for file in files if file.suffix.lower() in ORIGINAL_SUFFIXES}
        copied = {file.with_suffix('') for file in files if originals and file not in originals}
        return [f for f in files if f not in originals or f.with_suffix('') not in copied]

    @cached_property
    def _index(self) -> NameIndex[PurePosixPath]:
        return NameIndex((file, file) for file in self.files)

    def find(self, name: str, subset: str | None = None) -> PurePosixPath:
        """The file at exactly that path, or else the one that is clearly most like it.

        Args:
            subset: Among equally good files, the one in the folder of this subset is meant.
        """
        path = as_path(name)
        inside = not path.is_absolute() and '..' not in path.parts
        if inside and isfile(self.root / path):  # noqa: PTH113, which raises on overlong names
            return path
        found = self._index.lookup(path)
        if len(found) > 1 and subset:
            split = split_mentioned(subset)
            found = (
                [file for file in found if subset in file.parts]
                or [file for file in found if split and split_of_folders(file) == split]
                or found
            )
        if len(found) > 1:
            raise InputError(f'several files could be meant ({", ".join(map(str, found[:5]))})')
        if not found:
            raise MissingImage(name, f'not in {self.root}')
        return found[0]

    def frame(self, file: PurePosixPath) -> Frame:
        try:
            return measure_image(self.root / file)
        except InputError as error:
            raise InputError(f'the image is unreadable ({error})') from error
