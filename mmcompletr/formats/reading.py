"""What every reader fills: the labels so far, where each came from, and what was wrong."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from boltons.iterutils import bucketize

from ..annotations import NO_ANNOTATOR, Annotations, Boxes, Category, Image, InputError, Origin
from ..annotations.checks import check_boxes
from ..annotations.names import IMAGE_FOLDERS, as_path, without_suffix
from ..annotations.problems import Problem
from ..annotations.split_names import split_mentioned, split_of_folders
from .files import walk
from .image_folder import ImageFolder, MissingImage
from .images import Frame
from .shapes import Shape, joined, rotated
from .values import XYWH, Json, flag, number, text, tidy

ORIGINS = {origin.name.lower(): origin for origin in Origin}
EMPTY_FILES = ('checked', 'unlabelled')

# Each of these is told once, with the number of times that it happened.
NOT_BOXES = 'Points, lines, tags and other marks left out'
OTHER_FILES = 'Files that hold no labels, left out'
REPEATED = 'Repeated answers, of which only the latest counts'
_ENCLOSED = 'Round and rotated shapes read as their enclosing box'
_OUTLINED = 'Polygons and masks, kept as the outline of their enclosing box'
_TURNED = 'Images with an EXIF orientation, whose boxes are taken as displayed'
_PREDICTED = (
    "Boxes with a score or another sign of a model, which count as a model's and not as drawn "
    '(--trust-predictions says that people checked them)'
)
_SIGNED = 'Boxes with a score and an annotator, which count as drawn'
_WAY_OUT = '; --skip-missing goes on without such images'

_BY_A_MODEL = re.compile('predict|model|auto|pseudo|machine', re.IGNORECASE)
_LABEL_FOLDERS = ('annotations', 'labels')
# Fewer empty files than this are no sign of a tool that writes one for every image.
_MANY_EMPTY_FILES = 3


class Choices(TypedDict, total=False):
    """What only the user can say about label files.

    Attributes:
        empty_files: What an empty label file means. Unsaid, it is ``checked`` unless most are.
        skip_missing: Leave out the images that cannot be found, with their labels.
        trust_predictions: A model's boxes that name no origin count as drawn.
    """

    empty_files: Literal['checked', 'unlabelled'] | None
    skip_missing: bool
    trust_predictions: bool


class Drawn(NamedTuple):
    place: str
    class_name: str
    shape: Shape
    attributes: Json


class Reading:
    """One label file or folder being read.

    A reader wraps each entry in :meth:`at`, so that a faulty one is recorded and the rest is read.

    Attributes:
        folder: Where the images are, if the user or the format says so.
        subset: The name of the part of its dataset that the file is, such as ``valid``.
        answers_only: The file is a review. Where it tells who answered what, only the answered
            images are read, each with its latest answer.
        label_files: Where each image has a label file of its own, its path in the dataset.
        tally: How often each thing happened that the user should know of.
        keep_names: The tool that wrote the file matches images by name when it gets them back.
        sizes_ignore_exif: That tool gives sizes as stored, but boxes as displayed.
    """

    def __init__(
        self,
        path: Path,
        folder: ImageFolder | None = None,
        subset: str | None = None,
        *,
        answers_only: bool = False,
        empty_files: str | None = None,
        skip_missing: bool = False,
        trust_predictions: bool = False,
    ) -> None:
        if empty_files not in (None, *EMPTY_FILES):
            raise InputError(f'--empty-files is checked or unlabelled, not {empty_files!r}.')
        self.path = path
        self.folder = folder
        self.subset = subset
        self.answers_only = answers_only
        self.place = str(path)
        self.sources = [path]
        self.problems: list[Problem] = []
        self.tally: Counter[str] = Counter()
        self.keep_names = False
        self.sizes_ignore_exif = False
        self.extra: Json = {}
        self.images: list[Image] = []
        self.box_places: list[str] = []
        self.label_files: dict[int, Path] = {}
        self._empty_files = 'checked' if answers_only else empty_files
        self._skip_missing = skip_missing
        self._trust_predictions = trust_predictions or answers_only
        self._split = split_mentioned(subset or '')
        self._image_places: list[str] = []
        self._image_index: dict[str, int] = {}
        self._labelled: dict[int, str] = {}
        self._missing: set[str] = set()
        self._empty: list[int] = []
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
        outer, self.place = self.place, place
        try:
            yield
        except MissingImage as error:
            if not self._skip_missing:
                way_out = '' if self._missing or self.answers_only else _WAY_OUT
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

    def add_empty_file(self, image: int, *, vouched: bool) -> None:
        """Some tools write one for each image that nobody opened, unless a mark ``vouched``."""
        if vouched:
            self.add_view(image)
        else:
            self._empty.append(image)

    def add_viewer(self, image: int, annotator: str) -> None:
        """Record who looked at the image, for a file that itself says whether it is complete."""
        self._views.add((image, self.add_annotator(annotator)))

    def add_annotator(self, name: str) -> int:
        return self._annotators.setdefault(name, len(self._annotators))

    def add_grouped(self, image: int, drawn: Sequence[Drawn]) -> None:
        """Add shapes. Outlines of one ``group_id`` and class are the pieces of one object."""

        def group_of(each: Drawn) -> object:
            group = each.attributes.get('group_id')
            return each.place if group is None else (str(group), each.class_name)

        for group in bucketize(drawn, group_of).values():
            outlines = [each for each in group if each.shape.outline]
            boxes = [each for each in group if not each.shape.outline]
            pieces = [[each] for each in boxes] + [outlines] if len(boxes) > 1 else [group]
            for first, *others in filter(None, pieces):
                shape = joined([each.shape for each in (first, *others)]) if others else first.shape
                attributes = {k: v for each in (*others, first) for k, v in each.attributes.items()}
                with self._at(first.place):
                    self.add_box(image, first.class_name, shape, attributes)

    def add_box(
        self,
        image: int,
        class_name: str,
        shape: Shape | XYWH,
        attributes: Mapping[str, Any] | None = None,
        extra: Json | None = None,
        *,
        predicted: bool = False,
    ) -> None:
        """Add a box. Of its ``attributes``, those that are not ours are carried in ``extra``.

        Args:
            predicted: Something other than its score or origin says that a model made it.
        """
        xywh, outline, enclosed = shape if isinstance(shape, Shape) else Shape(shape)
        others, extra = dict(attributes or {}), dict(extra or {})
        author, score = (_given(others.pop(key, None)) for key in ('annotator', 'score'))
        author = None if author is None else text(author, 'the annotator')
        score = 1.0 if score is None else number(score, 'the score')
        crowd = flag(others.pop('iscrowd', None), 'iscrowd')
        stated = others.pop('origin', None) or ''
        if (origin := ORIGINS.get(str(stated).lower())) is None:
            others |= {'original_origin': stated} if stated else {}
            predicted |= bool(stated and _BY_A_MODEL.search(str(stated)))
            origin = self._unstated_origin(predicted, score != 1, signed=author is not None)
        if degrees := number(others.get('rotation') or 0, 'rotation'):  # CVAT's, in every format
            xywh, others['rotation'], enclosed = rotated(xywh, degrees).xywh, 0.0, True
        if enclosed:
            self.tally[_OUTLINED if outline else _ENCLOSED] += 1
        x, y, width, height = xywh
        if width < 0 or height < 0:
            self.warn('the box ends before it starts, so its corners are swapped')
            xywh = tidy([x + min(width, 0), y + min(height, 0), abs(width), abs(height)])
            extra.pop('area', None)
        if not class_name:
            self.warn("the shape has no class, so it gets the class 'unnamed'")
        if outline:
            extra['segmentation'] = outline
        if others:
            extra['attributes'] = others
        annotator = NO_ANNOTATOR if author is None else self.add_annotator(author)
        name = class_name or 'unnamed'
        self._rows.append((xywh, image, name, annotator, score, origin, crowd, extra or None))
        self.box_places.append(self.place)

    def _unstated_origin(self, predicted: bool, scored: bool, *, signed: bool) -> Origin:
        if self._trust_predictions or not (predicted or scored):
            return Origin.DRAWN
        drawn = signed and not predicted  # people rate how sure they are
        self.tally[_SIGNED if drawn else _PREDICTED] += 1
        return Origin.DRAWN if drawn else Origin.COMPLETED

    def finish(self) -> tuple[Annotations, list[Problem]]:
        """All that could be read, with the images' files and splits, and every problem."""
        if self.folder:
            self.locate_images()
        self._take_splits_from_folders()
        self._settle_empty_files()
        labels = self.labels()
        self.problems += check_boxes(labels, self.box_places)
        if self._missing and self._skip_missing:
            found = np.array([image.file_name not in self._missing for image in self.images], bool)
            labels = labels.select_images(found).noting(
                f'{self.path}: Missing images, left out with their labels: {len(self._missing):,} '
                f'(such as {min(self._missing)}).'
            )
        return labels, self.problems

    def _settle_empty_files(self) -> None:
        empty, files = len(self._empty), len(self.label_files)
        if self._empty_files == 'unlabelled':
            self.tally['Images with an empty label file, which count as not yet labelled'] += empty
        elif self._empty_files or empty < _MANY_EMPTY_FILES or empty <= files / 2:
            self._seen.update(self._empty)
            unless = '' if self._empty_files else ' (--empty-files unlabelled completes them)'
            self.tally[f'Images with an empty label file, which count as checked{unless}'] += empty
        else:
            cause = (
                f'most label files are empty ({empty:,} of {files:,}), and some tools write one '
                'for each image that nobody opened. Give --empty-files unlabelled to have those '
                'images completed, or --empty-files checked if they show no object'
            )
            self.problems.append(Problem(str(self.path), cause))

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


def _given(value: Any) -> Any:
    return None if value == '' else value
