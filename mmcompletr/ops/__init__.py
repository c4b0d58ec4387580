"""mmcv's operators where its compiled extension is absent."""

from .stand_in import install_stand_in

__all__ = ['install_stand_in']
