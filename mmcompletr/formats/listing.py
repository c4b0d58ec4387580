"""The images that a label file lists, their files, and what is wrong where."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ..annotations import Image, InputError
from ..annotations.names import IMAGE_FOLDERS, as_path, without_suffix
from ..annotations.problems import Problem
from ..annotations.split_names import split_mentioned, split_of_folders
from .files import walk
from .image_folder import ImageFolder, MissingImage
from .images import Frame
from .values import Json

_TURNED = 'Images with an EXIF orientation, whose boxes are taken as displayed'
_WAY_OUT = '; --skip-missing goes on without such images'
_LABEL_FOLDERS = ('annotations', 'labels')


class Listing:
    """A reader wraps each entry in :meth:`at`, so that a faulty one is recorded and the rest read.

    Attributes:
        folder: Where the images are, if the user or the format says so.
        subset: The name of the part of its dataset that the file is, such as ``valid``.
        label_files: Where each image has a label file of its own, its path in the dataset.
        tally: How often each thing happened that the user should know of.
        keep_names: The tool that wrote the file matches images by name when it gets them back.
        sizes_ignore_exif: That tool gives sizes as stored, but boxes as displayed.
    """

    def __init__(
        self, path: Path, folder: ImageFolder | None, subset: str | None, skip_missing: bool | None
    ) -> None:
        """``skip_missing`` is None where the user has no such option."""
        self.path = path
        self.folder = folder
        self.subset = subset
        self.place = str(path)
        self.sources = [path]
        self.problems: list[Problem] = []
        self.tally: Counter[str] = Counter()
        self.keep_names = False
        self.sizes_ignore_exif = False
        self.images: list[Image] = []
        self.label_files: dict[int, Path] = {}
        self._skip_missing = skip_missing
        self._split = split_mentioned(subset or '')
        self._image_places: list[str] = []
        self._image_index: dict[str, int] = {}
        self._labelled: dict[int, str] = {}
        self._missing: set[str] = set()

    def at(self, place: str, file: Path | None = None) -> AbstractContextManager[None]:
        """Read one entry. An :class:`InputError` ends the entry and becomes a problem there."""
        return self._at(f'{file or self.path}, {place}')

    def in_file(self, file: Path) -> AbstractContextManager[None]:
        """Like :meth:`at`, for one of a folder's label files."""
        self.sources.append(file)
        return self._at(str(file))

    @contextmanager
    def _at(self, place: str) -> Iterator[None]:
        outer, self.place = self.place, place
        try:
            yield
        except MissingImage as error:
            if not self._skip_missing:
                way_out = '' if self._missing or self._skip_missing is None else _WAY_OUT
                self.problems.append(Problem(place, f'{error}{way_out}'))
            self._missing.add(error.name)
        except InputError as error:  # one about a whole file already starts with its name
            self.problems.append(Problem(place, str(error).removeprefix(place).lstrip(':, ')))
        finally:
            self.place = outer

    def warn(self, message: str) -> None:
        self.problems.append(Problem(self.place, message, fatal=False))

    def add_image(
        self, file_name: str, width: int | None = None, height: int | None = None, **fields: Any
    ) -> int:
        """The index of the image with this name, which is listed if it is new."""
        index = self._image_index.setdefault(file_name, len(self.images))
        if index == len(self.images):
            fields = {'id': index + 1, **fields, 'split': fields.get('split') or self._split}
            self.images.append(Image(file_name=file_name, **fields))
            self._image_places.append(self.place)
        known = self.images[index]
        if width and height and known.size != (width, height):
            if known.size:
                raise InputError(
                    f'the image has two sizes ({file_name} is {width} x {height} here, '
                    f'and {known.width} x {known.height} before)'
                )
            self.images[index] = replace(known, width=width, height=height)
        return index

    def add_labelled_image(self, file_name: str, *size: int | None, **fields: Any) -> int:
        """List an image, for the formats that give all its boxes in one place."""
        image = self.add_image(file_name, *size, **fields)
        if self._labelled.setdefault(image, self.place) != self.place:
            raise InputError(f'the image is labelled twice ({file_name}, {self._labelled[image]})')
        return image

    def describe_image(self, image: int, attributes: Json) -> None:
        """Carry along what was said of a whole image."""
        if attributes:
            listed = self.images[image]
            self.images[image] = replace(listed, extra={**listed.extra, 'attributes': attributes})

    def files_of_images(self, suffix: str) -> list[Path]:
        """For the formats that have a label file for each image: the one given, or a folder's."""
        if self.path.is_file():
            return [self.path]
        return [file for file in walk(self.path) if file.suffix.lower() == suffix]

    def add_unlabelled_images(self, files: Sequence[PurePosixPath] | None = None) -> None:
        """List those of the folder's ``files``, by default all, that no label file is for."""

        def in_image_folder(file: PurePosixPath) -> bool:
            return any(part.lower() in IMAGE_FOLDERS for part in file.parent.parts)

        labelled = [PurePosixPath(image.file_name) for image in self.images]
        only_there = labelled and all(map(in_image_folder, labelled))
        if files is None:
            files = self.folder.files if self.folder else ()
        for file in files:
            split = split_of_folders(file) if self._split else None
            if str(file) in self._image_index or split not in (None, self._split):
                continue
            if only_there and not in_image_folder(file):  # such as masks and plots
                self.tally['Pictures outside the folders of images, left out'] += 1
            else:
                index = self.add_image(str(file))
                self.images[index] = replace(self.images[index], split=split)
                self.tally['Images without a label file, which count as not yet labelled'] += 1

    def add_image_of(self, label_file: Path, written: str, *size: int | None) -> int:
        """List the image of one of the :meth:`files_of_images`, which writes its name."""
        label_file = label_file.relative_to(self.path if self.path.is_dir() else self.path.parent)
        image = self.add_labelled_image(self._name_for(label_file, written), *size)
        self.label_files[image] = label_file
        return image

    def _name_for(self, label_file: Path, written: str) -> str:
        """The file's own name counts first, as the written one goes stale when both are renamed."""
        parts = label_file.with_suffix('').parts
        own = PurePosixPath(*(p for p in parts[:-1] if p.lower() not in _LABEL_FOLDERS), parts[-1])
        named = as_path(written or label_file.stem)
        agree = without_suffix(named).name == own.name
        if not self.folder:
            stays = len(own.parts) == 1 and not named.is_absolute()
            return str(named if stays else own.parent / named.name)
        try:
            found = self.folder.find(str(own.parent / named.name if agree else own), self.subset)
        except InputError:
            return str(self.folder.find(str(named), self.subset))
        self.tally['Files matched by their own name, as the name inside is another'] += not agree
        return str(found)

    def size_of(self, image: int, needed_for: str) -> tuple[int, int]:
        """An image's size from the labels or else from its file, for boxes given as shares."""
        listed = self.images[image]
        if listed.size:
            return listed.size
        if not self.folder:
            raise InputError(f'{needed_for} (give --images)')
        frame = self.folder.frame(self.folder.find(listed.file_name, self.subset or listed.split))
        self.add_image(listed.file_name, frame.width, frame.height)
        return frame.width, frame.height

    def _take_splits_from_folders(self) -> None:
        """Where labels or images lie in folders such as train and valid, those are the splits."""
        named = [
            split_of_folders(self.label_files.get(i, Path()))
            or split_of_folders(as_path(image.file_name))
            for i, image in enumerate(self.images)
        ]
        if len(set(named) - {None}) > 1:
            self.images = [
                replace(image, split=image.split or split)
                for image, split in zip(self.images, named, strict=True)
            ]

    def locate_images(self) -> None:
        """Give each image its file and its real size."""
        assert self.folder
        claimed: dict[PurePosixPath, str] = {}
        for i, image in enumerate(self.images):
            with self._at(f'{self._image_places[i]}, {image.file_name}'):
                file = self.folder.find(image.file_name, self.subset or image.split)
                if claimed.setdefault(file, image.file_name) != image.file_name:
                    raise InputError(f'two names lead to one file ({claimed[file]} too is {file})')
                frame = self.folder.frame(file)
                self._compare_sizes(image, frame)
                if frame.unread:
                    shown = 'only the first page and three bands of the image are read'
                    self.warn(f'{shown} (it has {frame.unread} more)')
                self.tally[_TURNED] += frame.orientation != 1
                self.images[i] = replace(
                    image,
                    file_name=image.file_name if self.keep_names else str(file),
                    width=frame.width,
                    height=frame.height,
                    path=self.folder.root / file,
                    found_as=str(file),
                )

    def _compare_sizes(self, image: Image, frame: Frame) -> None:
        if image.size in (None, (frame.width, frame.height)):
            return
        sizes = f'{image.width} x {image.height} here, {frame.width} x {frame.height} as displayed'
        if image.size != frame.stored_size:
            raise InputError(f'the sizes disagree ({sizes})')
        if not self.sizes_ignore_exif:
            raise InputError(
                f'the size ignores the EXIF orientation ({sizes}; swap width and height if the '
                'boxes were drawn as displayed, or else remove the orientation from the image)'
            )
        self.warn(f'the size ignores the EXIF orientation; the displayed size is used ({sizes})')
