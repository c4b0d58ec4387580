"""Loading labels, which lives in :mod:`mmcompletr.formats.loading`."""

from ..formats.loading import StrPath, check, load_labels

__all__ = ['StrPath', 'check', 'load_labels']
