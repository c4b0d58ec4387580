"""The one in-memory type for labels, and what can be done with it alone."""

from .boxes import NO_ANNOTATOR, Boxes, Origin
from .dataset import Annotations, Category, Image
from .errors import InputError

__all__ = ['NO_ANNOTATOR', 'Annotations', 'Boxes', 'Category', 'Image', 'InputError', 'Origin']
