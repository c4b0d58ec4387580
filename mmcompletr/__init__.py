"""Complete and clean up object detection labels."""

from .ops import install_stand_in
from .version import __version__

install_stand_in()

__all__ = ['__version__']
