"""Giving a result's objects their outlines and sizes, each time that it is written."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError
from tqdm import tqdm

from ..annotations import Boxes, InputError
from ..annotations.outlines import peoples_outlines
from ..annotations.sizes import PixelSize
from ..features.outline_style import Style
from ..features.pretrained import SAM, model_folder
from ..features.tracer import Traced, Tracer
from ..formats.coco import box_ids
from ..formats.files import csv_bytes, read_json, write_atomically
from ..formats.loading import StrPath
from ..formats.table import as_text
from ..formats.writing import plain_boxes
from ..labeling.result import Completion
from ..runs.folder import RunFolder

OUTLINES_FORMAT = 1
_COLUMNS = (
    *('image', 'id', 'class', 'origin', 'annotator', 'score'),
    *('box_x', 'box_y', 'box_width', 'box_height'),
    *('area', 'length', 'width', 'unit', 'measured_on', 'at_edge'),
)
# An object is probably cut off within so many pixels of the photo's edge, or sides of its box.
_EDGE_PIXELS, _EDGE_SIDES = 1.5, 0.05


class Record(BaseModel):
    """What ``outlines.json`` holds, so that a later save needs SAM only for new boxes.

    Attributes:
        wanted: None leaves it to the labels: outlines are wanted if people gave any.
    """

    format_version: int = OUTLINES_FORMAT
    wanted: bool | None = None
    pixel_size: PixelSize | None = None
    style: Style | None = None
    photos: Traced = {}

    @classmethod
    def of(cls, folder: RunFolder) -> Record:
        if not folder.outlines.is_file():
            return cls()
        try:
            record = cls.model_validate(read_json(folder.outlines))
        except ValidationError as error:
            raise InputError(f'{folder.outlines} is damaged. Delete it, and run again.') from error
        if record.format_version > OUTLINES_FORMAT:
            raise InputError(f'{folder.outlines} is from a newer mmcompletr: upgrade to open it.')
        return record

    def for_new_photos(self) -> Record:
        return Record(wanted=True, style=self.style) if self.wanted or self.style else Record()

    def draft_in(self, folder: RunFolder) -> None:
        if self != Record() or folder.outlines.exists():
            write_atomically(folder.draft.outlines, self.model_dump_json().encode())


@dataclass(frozen=True)
class Outlining:
    """What a command was asked for. Whatever is None stays as it was in the folder.

    Attributes:
        source: For new photos, the record of the run whose model sees them. It takes the place of
            the folder's, but for its pixel size: they may be at another magnification.
    """

    wanted: bool | None = None
    pixel_size: PixelSize | None = None
    device: str | None = None
    source: Record | None = None

    @classmethod
    def checked(
        cls,
        wanted: bool | None,
        pixel_size: str | None,
        device: str | None,
        to: str | None,
        run: StrPath | None = None,
    ) -> Outlining:
        """This fails now, and not after a training."""
        size = None if pixel_size is None else PixelSize.parse(pixel_size)
        if wanted is None and to == 'yolo-seg':
            wanted = True
        if wanted:
            model_folder(SAM)
        return cls(wanted, size, device, Record.of(RunFolder(Path(run))) if run else None)

    def laid_over(self, record: Record) -> Record:
        asked = dict(wanted=self.wanted, pixel_size=self.pixel_size)
        return record.model_copy(update={k: v for k, v in asked.items() if v is not None})

    def apply(
        self, completion: Completion, folder: RunFolder, detections: Boxes, retrained: bool = False
    ) -> tuple[Completion, Record]:
        """With outlines, tightened boxes and the pixel size. Nothing is written.

        Args:
            detections: All of the model's, also those on drawn boxes.
            retrained: They come from a new model, so the style is learned again.
        """
        earlier = Record.of(folder)
        usual = self.laid_over(self.source.for_new_photos() if self.source else earlier)
        wanted = usual.wanted
        record = Record(wanted=wanted, pixel_size=usual.pixel_size)
        if peoples_outlines(completion.given.boxes).any() if wanted is None else wanted:
            tracer = Tracer(completion.completed, self.device, _progress)
            style = record.style = None if retrained else usual.style
            if not style:
                style = tracer.learn(detections)
                record.style = None if tracer.error else style
            if earlier.style and earlier.style.outlines_as(style):
                tracer.known = earlier.photos
            completion, record.photos = _outlined(completion, tracer, style), tracer.used
        return replace(completion, pixel_size=record.pixel_size), record


def objects_table(completion: Completion) -> bytes:
    """A row for each object, under its id in ``completed.json``. Boxes stay in pixels."""
    labels, sizes = completion.completed, completion.sizes
    rows: list[Iterable] = [_COLUMNS]
    for row, (id, box) in enumerate(zip(box_ids(labels), plain_boxes(labels), strict=True)):
        if box.crowd:
            continue
        image, (x, y, width, height) = labels.images[labels.boxes.image[row]], box.xywh
        right, bottom = image.size or (math.inf, math.inf)
        room = min(x, y, right - x - width, bottom - y - height)
        at_edge = room <= max(_EDGE_PIXELS, _EDGE_SIDES * math.sqrt(width * height))
        rows.append(
            [
                *(as_text(image.file_name), id, as_text(labels.class_names[box.label])),
                *(box.origin, as_text(box.person or ''), round(box.score, 4), *box.xywh),
                *(f'{column[row]:.6g}' for column in (sizes.area, sizes.length, sizes.width)),
                *(sizes.unit, 'outline' if sizes.outlined[row] else 'box', int(at_edge)),
            ]
        )
    # Excel knows UTF-8 only by its byte order mark.
    return csv_bytes(rows, 'utf-8-sig')


def _outlined(completion: Completion, tracer: Tracer, style: Style) -> Completion:
    """Only boxes that no person has settled move."""
    found, accepted = completion.found, completion.thresholds.accepts(completion.found)
    added = tracer.outlined(found[accepted], style, tighten=True)
    xywh, extra = found.xywh.copy(), found.extra.copy()
    xywh[accepted], extra[accepted] = added.xywh, added.extra
    given = completion.given.replace(boxes=tracer.outlined(completion.given.boxes, style))
    if tracer.error:
        given = given.noting(f'Some objects have no outline yet. {tracer.error}')
    return replace(completion, given=given, found=found.replace(xywh=xywh, extra=extra))


def _progress(photos: list) -> Iterable:
    return tqdm(photos, 'Outlining', unit='photo', leave=False, delay=2, disable=None)
