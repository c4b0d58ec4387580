"""Reading and writing label files and images."""

from .coco import read, write

__all__ = ['read', 'write']
