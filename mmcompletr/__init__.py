"""Complete and clean up object detection labels."""

from .version import __version__

__all__ = ['__version__']
