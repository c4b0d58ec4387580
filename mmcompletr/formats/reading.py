"""What every reader fills: the labels so far, where each came from, and what was wrong."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from boltons.iterutils import bucketize
from typing_extensions import Unpack

from ..annotations import NO_ANNOTATOR, Annotations, Boxes, Category, InputError, Origin
from ..annotations.checks import check_boxes
from ..annotations.problems import Problem
from .image_folder import ImageFolder
from .listing import Listing
from .shapes import Shape, joined, rotated
from .values import XYWH, Json, flag, number, text, tidy

EMPTY_FILES = ('checked', 'unlabelled')

# Each of these is told once, with the number of times that it happened.
NOT_BOXES = 'Points, lines, tags and other marks left out'
OTHER_FILES = 'Files that hold no labels, left out'
REPEATED = 'Repeated answers, of which only the latest counts'
_ENCLOSED = 'Round and rotated shapes read as their enclosing box'
_OUTLINED = 'Polygons and masks, kept as the outline of their enclosing box'
_PREDICTED = (
    "Boxes with a score or another sign of a model, which count as a model's and not as drawn "
    '(--trust-predictions says that people checked them)'
)
_SIGNED = 'Boxes with a score and an annotator, which count as drawn'

_SCORES = ('score', 'confidence', 'conf')
_BY_A_MODEL = re.compile('predict|model|auto|pseudo|machine', re.IGNORECASE)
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


class Reading(Listing):
    """One label file or folder being read: its images, and the classes, people and boxes on them.

    Attributes:
        answers_only: The file is a review. Where it tells who answered what, only the answered
            images are read, each with its latest answer.
    """

    def __init__(
        self,
        path: Path,
        folder: ImageFolder | None = None,
        subset: str | None = None,
        *,
        answers_only: bool = False,
        **choices: Unpack[Choices],
    ) -> None:
        if unknown := choices.keys() - Choices.__annotations__:
            raise TypeError(f'Unknown keyword argument {min(unknown)!r}.')
        if (meaning := choices.get('empty_files')) not in (None, *EMPTY_FILES):
            raise InputError(f'--empty-files is checked or unlabelled, not {meaning!r}.')
        skip_missing = None if answers_only else choices.get('skip_missing', False)
        super().__init__(path, folder, subset, skip_missing)
        self.answers_only = answers_only
        self.extra: Json = {}
        self.box_places: list[str] = []
        self._empty_files = 'checked' if answers_only else meaning
        self._trust_predictions = answers_only or choices.get('trust_predictions')
        self._empty: list[int] = []
        self._declared: dict[str, Category] = {}
        self._annotators: dict[str, int] = {}
        self._views: set[tuple[int, int]] = set()
        self._seen: set[int] = set()
        self._rows: list[tuple[Any, ...]] = []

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
        author, score = others.pop('annotator', None), others.pop('score', None)
        author = None if author in (None, '') else text(author, 'the annotator')
        score = _confidence(others, extra) if score in (None, '') else number(score, 'the score')
        crowd = flag(others.pop('iscrowd', None), 'iscrowd')
        stated = others.pop('origin', None) or ''
        if (origin := Origin.__members__.get(str(stated).upper())) is None:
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


def _confidence(*holders: Json) -> float:
    """Take out a score by another name. A rating such as 'high' or 3 stays an attribute."""
    for fields in holders:
        for key, value in fields.items():
            if key.lower() in _SCORES and isinstance(value, float) and 0 <= value < 1:
                return fields.pop(key)
    return 1.0
