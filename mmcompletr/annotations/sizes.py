"""How large objects are, in pixels or in real units."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .boxes import Boxes
from .errors import InputError
from .outlines import Outline

# Each symbol with the pattern of its spellings. Sizes stay in the unit that the user named.
_UNITS = {
    'Å': 'å|ångströms?|angstroms?',
    'nm': 'nm|nanomet(er|re)s?',
    'µm': '[uμ]m|microns?|micromet(er|re)s?',
    'mm': 'mm|millimet(er|re)s?',
    'cm': 'cm|centimet(er|re)s?',
    'm': 'm|met(er|re)s?',
    'km': 'km|kilomet(er|re)s?',
    'in': 'in|inch(es)?|"',
    'ft': 'ft|foot|feet',
    'px': 'px|pixels?',
}
_NUMBER = r'(?P<number>(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?)'
_PIXELS, _PER, _UNIT = '(px|pix|pixels?)', r'(/|per)', r'(?P<unit>[^\W\d]+?|")'
_LENGTH_OF_PIXEL = re.compile(rf'{_NUMBER} ?{_UNIT}( ?{_PER} ?{_PIXELS})?')
_PIXELS_IN_LENGTH = re.compile(rf'{_NUMBER} ?({_PIXELS} ?{_PER} ?{_UNIT}|[dp]pi)')


class PixelSize(NamedTuple):
    """The side of a pixel on the object."""

    length: float = 1
    unit: str = 'px'

    @classmethod
    def parse(cls, text: str) -> PixelSize:
        """From text such as '0.2 mm', '0,65 um/px', '40 px per cm' or '300 dpi'."""
        plain = ' '.join(unicodedata.normalize('NFKC', str(text)).casefold().split())
        if re.match(r'[1-9]\d{0,2},\d{3}(?!\d)', plain):
            raise InputError(
                f'The comma in the pixel size {text!r} may mark decimals or thousands. Write a '
                'point for decimals, and nothing for thousands.'
            )
        density = _PIXELS_IN_LENGTH.fullmatch(plain)
        if match := density or _LENGTH_OF_PIXEL.fullmatch(plain):
            number = float(match['number'].replace(',', '.'))
            for unit, spellings in _UNITS.items():
                if re.fullmatch(spellings, match['unit'] or 'in') and 0 < number < math.inf:
                    return cls(1 / number if density else number, unit)
        raise InputError(
            f'The pixel size must be a positive number with a unit, such as "0.2 mm", "40 px/cm" '
            f'or "300 dpi", not {text!r}. The units are {", ".join(_UNITS)}.'
        )

    def __str__(self) -> str:
        return f'{self.length:.12g} {self.unit}'


@dataclass(frozen=True, eq=False)
class Sizes:
    """A value for each box: that of its outline if it is ``outlined``, and else that of the box.

    Attributes:
        area: In the square of ``unit``.
        length: The longest extent of an outline in any direction, or the longer side of a box.
        width: Likewise, the shortest.
    """

    area: np.ndarray
    length: np.ndarray
    width: np.ndarray
    outlined: np.ndarray
    unit: str

    @classmethod
    def of(cls, boxes: Boxes, pixel_size: PixelSize | None = None) -> Sizes:
        sides, (factor, unit) = boxes.xywh[:, 2:], pixel_size or PixelSize()
        area, length, width = sides.prod(axis=1), sides.max(axis=1), sides.min(axis=1)
        outlined = np.zeros(len(boxes), bool)
        for row, extra in enumerate(boxes.extra):
            if outline := Outline.of(extra):
                area[row], length[row], width[row] = outline.area, outline.length, outline.width
                outlined[row] = True
        return cls(area * factor**2, length * factor, width * factor, outlined, unit)
