"""Results as a notebook shows them, and as tables."""

from __future__ import annotations

import base64
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image

from ..annotations import Annotations, Boxes, Category, Image, InputError
from ..annotations.problems import counted
from .images import measure_image
from .pictures import as_jpeg, picture_of, with_key
from .writing import plain_boxes

if TYPE_CHECKING:
    import pandas

# A notebook stores every picture that it shows.
_PHOTOS_SHOWN, _SHOWN_SIDE = 6, 640
_COPY_SIDE = 1280


class ShowsLabels(ABC):
    """A result that stands for some labels."""

    @property
    @abstractmethod
    def _shown(self) -> Annotations: ...

    @property
    def counts(self) -> dict[str, int]:
        """The number of boxes of each class, without crowd regions."""
        labels = self._shown
        boxes, names = labels.boxes, labels.class_names
        numbers = np.bincount(boxes.label[~boxes.crowd], minlength=len(names))
        return dict(zip(names, numbers.tolist(), strict=True))

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each box. Images and classes are categories, so that none without is lost."""
        import pandas

        labels = self._shown
        boxes, plain = labels.boxes, list(plain_boxes(labels))
        names = [image.file_name for image in labels.images]
        return pandas.DataFrame(
            {
                'image': pandas.Categorical(
                    [names[i] for i in boxes.image], [*dict.fromkeys(names)]
                ),
                'class': pandas.Categorical.from_codes(boxes.label, labels.class_names),
                **dict(zip(('x', 'y', 'width', 'height'), boxes.xywh.T, strict=True)),
                'score': boxes.score,
                'origin': [box.origin for box in plain],
                'annotator': [box.person for box in plain],
                'crowd': boxes.crowd,
            }
        )

    def picture(self, image: int | str = 0, side: int = 1200) -> PIL.Image.Image:
        """The photo with this position or file name, with its boxes, ``side`` pixels long."""
        labels = self._shown
        names = [each.file_name for each in labels.images]
        if image not in (names if isinstance(image, str) else range(len(names))):
            raise InputError(f'There is no image {image!r} among the {len(names):,} here.')
        return self._picture(labels, names.index(image) if isinstance(image, str) else image, side)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self._headline)

    def _repr_html_(self) -> str:
        labels = self._shown
        images = labels.images
        numbers = np.bincount(labels.boxes.image, minlength=len(images))
        fullest = sorted(np.argsort(-numbers, kind='stable')[:_PHOTOS_SHOWN].tolist())
        more = f' These {len(fullest)} have the most.' if len(fullest) < len(images) else ''
        pictures = ((self._picture(labels, i, _SHOWN_SIDE), images[i].file_name) for i in fullest)
        return gallery(self._headline + more, pictures, 2 * _SHOWN_SIDE // 3)

    @property
    def _headline(self) -> str:
        counts = self.counts
        each = ', '.join(f'{name} {number:,}' for name, number in counts.items() if number)
        images = counted(len(self._shown.images), 'image')
        return f'{counted(sum(counts.values()), "box")} in {images}{f": {each}" * bool(each)}.'

    def _picture(self, labels: Annotations, index: int, side: int) -> PIL.Image.Image:
        boxes = labels.boxes[labels.boxes.image == index]
        picture = picture_of(labels.images[index], boxes, side, self._copy_of(index))
        return with_key(picture, boxes, labels.class_names)

    def _copy_of(self, image: int) -> bytes | None:
        """The picture of an image that has no file."""
        return None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detections(Boxes, ShowsLabels):
    """Boxes that know their photos and classes.

    Of a photo in memory they keep a small JPEG, so that a film's results do not hold its frames.
    """

    _photos: Annotations
    _copies: Mapping[int, bytes]

    @classmethod
    def on(
        cls,
        photos: Iterable[Path | PIL.Image.Image],
        boxes: Boxes,
        categories: tuple[Category, ...],
    ) -> Detections:
        images, copies = [], {}
        for index, photo in enumerate(photos):
            if isinstance(photo, Path):
                images.append(
                    Image(index, str(photo), *measure_image(photo)[:2], path=photo.absolute())
                )
            else:
                images.append(Image(index, str(index), *photo.size))
                copies[index] = as_jpeg(photo.reduce(math.ceil(max(photo.size) / _COPY_SIDE)))
        labels = Annotations(tuple(images), categories, Boxes.of())
        return cls(**vars(boxes), _photos=labels, _copies=copies)

    def __getitem__(self, rows: np.ndarray | slice) -> Detections:
        return replace(self, **vars(super().__getitem__(rows)))

    @property
    def _shown(self) -> Annotations:
        return self._photos.replace(boxes=self)

    def _copy_of(self, image: int) -> bytes | None:
        return self._copies.get(image)


def gallery(headline: str, pictures: Iterable[tuple[PIL.Image.Image, str]], width: int) -> str:
    """HTML for pictures with their captions."""
    figures = ''.join(
        f'<figure style="margin:0;width:{width}px"><img style="width:100%" alt="" '
        f'src="data:image/jpeg;base64,{base64.b64encode(as_jpeg(picture)).decode()}">'
        f'<figcaption style="overflow-wrap:anywhere">{escape(caption)}</figcaption></figure>'
        for picture, caption in pictures
    )
    html = (
        f'<p>{escape(headline)}</p><div style="display:flex;flex-wrap:wrap;gap:8px">{figures}</div>'
    )
    return html.encode(errors='replace').decode()  # a file's name may not be valid Unicode
