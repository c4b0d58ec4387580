"""Boxes with all their numeric columns, as NumPy's archive. Runs keep their detections so."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..annotations import Boxes, InputError
from .files import filling


def save_boxes(boxes: Boxes, path: Path) -> None:
    with filling(path) as file:
        np.savez(file, **boxes.arrays())


def load_boxes(path: Path) -> Boxes:
    arrays = load_arrays(path)
    if 'class_chances' in arrays:  # its name in the first format of findings
        arrays['class_probs'] = arrays.pop('class_chances')
    if 'xywh' not in arrays:
        raise InputError(f'{path} holds no boxes.')
    return Boxes.of(**arrays)


def load_boxes_if_whole(path: Path) -> Boxes | None:
    """For what can be made again."""
    try:
        return load_boxes(path)
    except InputError:
        return None


def load_arrays(path: Path) -> dict:
    try:
        with path.open('rb') as file, np.load(file) as archive:
            return dict(archive)
    except FileNotFoundError as error:
        raise InputError(f'{path} is missing.') from error
    except (EOFError, ValueError, BadZipFile) as error:
        raise InputError(f'{path} is damaged.') from error
