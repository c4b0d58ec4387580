"""Finding the file that a label file's image name means."""

from functools import cached_property
from os.path import isfile
from pathlib import Path, PurePosixPath

from ..annotations import InputError
from ..annotations.names import IMAGE_SUFFIXES, NameIndex, as_path
from .files import walk
from .images import Frame, measure_image


class ImageFolder:
    """The images below one folder, by their paths relative to it."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f'{root} is not a folder.')
        self.root = root

    @cached_property
    def files(self) -> list[PurePosixPath]:
        images = (path for path in walk(self.root) if path.suffix.lower() in IMAGE_SUFFIXES)
        return [PurePosixPath(path.relative_to(self.root).as_posix()) for path in images]

    @cached_property
    def _index(self) -> NameIndex[PurePosixPath]:
        return NameIndex((file, file) for file in self.files)

    def find(self, name: str) -> PurePosixPath:
        """The file at exactly that path, or else the one that is clearly most like it."""
        path = as_path(name)
        inside = not path.is_absolute() and '..' not in path.parts
        if inside and isfile(self.root / path):  # noqa: PTH113, which raises on overlong names
            return path
        found = self._index.lookup(path)
        if len(found) > 1:
            raise InputError(f'several files could be meant ({", ".join(map(str, found[:5]))})')
        if not found:
            raise InputError(f'the image is missing (not in {self.root})')
        return found[0]

    def frame(self, file: PurePosixPath) -> Frame:
        try:
            return measure_image(self.root / file)
        except InputError as error:
            raise InputError(f'the image is unreadable ({error})') from error
