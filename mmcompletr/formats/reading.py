"""What every reader fills: the labels so far, where each came from, and what was wrong."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ..annotations import NO_ANNOTATOR, Annotations, Boxes, Category, Image, InputError, Origin
from ..annotations.names import IMAGE_FOLDERS, as_path, without_suffix
from ..annotations.problems import Problem
from ..annotations.split_names import split_mentioned, split_of_folders
from .image_folder import ImageFolder
from .images import Frame
from .values import XYWH, flag, number, rotated, text, unflipped

ORIGINS = {origin.name.lower(): origin for origin in Origin}

# Each of these is told once, with the number of times that it happened.
ENCLOSED = 'Polygons and rotated shapes read as their enclosing box'
NOT_BOXES = 'Points, lines, tags and other marks left out'
EMPTY_FILES = 'Images with an empty label file, which count as checked unless you delete it'
TURNED = 'Images with an EXIF orientation, whose boxes are taken as displayed'
NO_FILE = 'Images without a label file, which count as not yet labelled'
NOT_OF_DATASET = 'Pictures outside the folders of images, left out'
OTHER_FILES = 'Files that hold no labels, left out'
REPEATED = 'Repeated answers, of which only the latest counts'

_LABEL_FOLDERS = ('annotations', 'labels')


class Reading:
    """One label file or folder being read.

    A reader wraps each entry in :meth:`at`, so that a faulty one is recorded and the rest is read.

    Attributes:
        folder: Where the images are, if the user or the format says so.
        answers_only: The file is a review. Where it tells who answered what, only the answered
            images are read, each with its latest answer.
        subset: The name of the part of its dataset that the file is, such as ``valid``.
        label_files: Where each image has a label file of its own, its path in the dataset.
        tally: How often each thing happened that the user should know of.
        keep_names: The tool that wrote the file matches images by name when it gets them back.
        sizes_ignore_exif: That tool gives sizes as stored, but boxes as displayed.
    """

    def __init__(
        self,
        path: Path,
        folder: ImageFolder | None = None,
        answers_only: bool = False,
        subset: str | None = None,
    ) -> None:
        self.path = path
        self.folder = folder
        self.answers_only = answers_only
        self.subset = subset
        self.sources = [path]
        self.problems: list[Problem] = []
        self.tally: Counter[str] = Counter()
        self.keep_names = False
        self.sizes_ignore_exif = False
        self.extra: dict[str, Any] = {}
        self.images: list[Image] = []
        self.image_places: list[str] = []
        self.box_places: list[str] = []
        self.label_files: dict[int, Path] = {}
        self._split = split_mentioned(subset or '')
        self._place = str(path)
        self._image_index: dict[str, int] = {}
        self._labelled: dict[int, str] = {}
        self._declared: dict[str, Category] = {}
        self._annotators: dict[str, int] = {}
        self._views: set[tuple[int, int]] = set()
        self._seen: set[int] = set()
        self._rows: list[tuple[Any, ...]] = []

    def at(self, place: str, file: Path | None = None) -> AbstractContextManager[None]:
        """Read one entry. An :class:`InputError` ends the entry and becomes a problem there."""
        return self._at(f'{file or self.path}, {place}')

    def in_file(self, file: Path) -> AbstractContextManager[None]:
        """Like :meth:`at`, for one of a folder's label files."""
        self.sources.append(file)
        return self._at(str(file))

    @contextmanager
    def _at(self, place: str) -> Iterator[None]:
        outer, self._place = self._place, place
        try:
            yield
        except InputError as error:  # one about a whole file already starts with its name
            self.problems.append(Problem(place, str(error).removeprefix(place).lstrip(':, ')))
        finally:
            self._place = outer

    def warn(self, message: str) -> None:
        self.problems.append(Problem(self._place, message, fatal=False))

    def add_image(
        self, file_name: str, width: int | None = None, height: int | None = None, **fields: Any
    ) -> int:
        """The index of the image with this name, which is listed if it is new."""
        index = self._image_index.setdefault(file_name, len(self.images))
        if index == len(self.images):
            fields = {'id': index + 1, **fields, 'split': fields.get('split') or self._split}
            self.images.append(Image(file_name=file_name, **fields))
            self.image_places.append(self._place)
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
        if self._labelled.setdefault(image, self._place) != self._place:
            raise InputError(f'the image is labelled twice ({file_name}, {self._labelled[image]})')
        return image

    def add_unlabelled_images(self) -> None:
        """List the images that no label file was found for."""

        def in_image_folder(file: PurePosixPath) -> bool:
            return any(part.lower() in IMAGE_FOLDERS for part in file.parent.parts)

        labelled = [PurePosixPath(image.file_name) for image in self.images]
        only_there = labelled and all(map(in_image_folder, labelled))
        for file in self.folder.files if self.folder else ():
            split = split_of_folders(file) if self._split else None
            if str(file) in self._image_index or split not in (None, self._split):
                continue
            if only_there and not in_image_folder(file):  # such as masks and plots
                self.tally[NOT_OF_DATASET] += 1
            else:
                index = self.add_image(str(file))
                self.images[index] = replace(self.images[index], split=split)
                self.tally[NO_FILE] += 1

    def add_image_of(self, label_file: Path, written: str, *size: int | None) -> int:
        """List the image of a label file, given relative to the dataset, that writes its name."""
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

    def take_splits_from_folders(self) -> None:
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

    def unnamed_class(self) -> str:
        self.warn("the shape has no class, so it gets the class 'unnamed'")
        return 'unnamed'

    def declare_class(self, name: str, id: int | None = None, **fields: Any) -> None:
        """Fix a class's place in the order. Undeclared ones follow, sorted by name."""
        if name in self._declared:
            self.warn(f'two classes have one name, and become one class ({name!r})')
        else:
            id = len(self._declared) + 1 if id is None else id
            self._declared[name] = Category(id, name, **fields)

    def add_view(self, image: int, annotator: str | None = None) -> None:
        """Record that someone checked the image. If nobody drew on it, it is complete."""
        self._seen.add(image)
        if annotator:
            self.add_viewer(image, annotator)

    def add_viewer(self, image: int, annotator: str) -> None:
        """Record who looked at the image, for a file that itself says whether it is complete."""
        self._views.add((image, self.add_annotator(annotator)))

    def add_annotator(self, name: str) -> int:
        return self._annotators.setdefault(name, len(self._annotators))

    def add_box(
        self,
        image: int,
        class_name: str,
        xywh: XYWH,
        attributes: Mapping[str, Any] | None = None,
        extra: dict[str, Any] | None = None,
    ) -> None:
        """Add a box. Of its ``attributes``, those that are not ours are carried in ``extra``."""
        others = dict(attributes or {})
        author, score = others.pop('annotator', None), others.pop('score', None)
        crowd = flag(others.pop('iscrowd', None), 'iscrowd')
        origin = others.pop('origin', None) or 'drawn'
        if str(origin).lower() not in ORIGINS:
            others['original_origin'], origin = origin, 'drawn'
        if degrees := number(others.get('rotation') or 0, 'rotation'):  # CVAT's, in every format
            xywh, others['rotation'] = rotated(xywh, degrees), 0.0
            self.tally[ENCLOSED] += 1
        if xywh[2] < 0 or xywh[3] < 0:
            self.warn('the box ends before it starts, so its corners are swapped')
            xywh = unflipped(xywh)
            extra = extra and {key: value for key, value in extra.items() if key != 'area'}
        self._rows.append(
            (
                xywh,
                image,
                class_name,
                NO_ANNOTATOR
                if author in (None, '')
                else self.add_annotator(text(author, 'the annotator')),
                1.0 if score in (None, '') else number(score, 'the score'),
                ORIGINS[origin.lower()],
                crowd,
                {**(extra or {}), 'attributes': others} if others else extra or None,
            )
        )
        self.box_places.append(self._place)

    def locate_images(self) -> None:
        """Give each image its file and its real size."""
        assert self.folder
        claimed: dict[PurePosixPath, str] = {}
        for i, image in enumerate(self.images):
            with self._at(f'{self.image_places[i]}, {image.file_name}'):
                file = self.folder.find(image.file_name, self.subset or image.split)
                if claimed.setdefault(file, image.file_name) != image.file_name:
                    raise InputError(f'two names lead to one file ({claimed[file]} too is {file})')
                frame = self.folder.frame(file)
                self._compare_sizes(image, frame)
                if frame.unread:
                    shown = 'only the first page and three bands of the image are read'
                    self.warn(f'{shown} (it has {frame.unread} more)')
                self.tally[TURNED] += frame.orientation != 1
                self.images[i] = replace(
                    image,
                    file_name=image.file_name if self.keep_names else str(file),
                    width=frame.width,
                    height=frame.height,
                    path=self.folder.root / file,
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

    def labels(self) -> Annotations:
        """Everything that could be read."""
        xywh, image, names, annotator, score, origin, crowd, extra = (
            [row[column] for row in self._rows] for column in range(8)
        )
        last_id = max((category.id for category in self._declared.values()), default=0)
        undeclared = enumerate(sorted(set(names) - set(self._declared)), last_id + 1)
        categories = (*self._declared.values(), *(Category(i, name) for i, name in undeclared))
        index = {category.name: i for i, category in enumerate(categories)}
        empty = self._seen - set(image)
        return Annotations(
            images=tuple(
                replace(listed, complete=True) if i in empty else listed
                for i, listed in enumerate(self.images)
            ),
            categories=categories,
            boxes=Boxes.of(
                xywh,
                image=image,
                label=[index[name] for name in names],
                annotator=annotator,
                score=score,
                origin=origin,
                crowd=crowd,
                extra=extra,
            ),
            annotators=tuple(self._annotators),
            views=frozenset(self._views),
            extra=self.extra,
            notes=tuple(f'{self.path}: {what}: {n:,}.' for what, n in self.tally.items() if n),
            sources=tuple(self.sources),
        )
