"""YOLO folders: a text file an image, and the classes in data.yaml or classes.txt."""

from .export import write
from .reader import read

SUFFIX = ''

__all__ = ['SUFFIX', 'read', 'write']
