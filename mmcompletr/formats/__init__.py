"""Reading and writing label files and images."""

from .registry import FORMATS, read, write

__all__ = ['FORMATS', 'read', 'write']
