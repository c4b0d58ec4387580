"""Decoding images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps


def load_image(path: Path) -> np.ndarray:
    """The image as displayed: height x width x RGB, in bytes."""
    with Image.open(path) as image:
        return np.array(ImageOps.exif_transpose(image).convert('RGB'))
