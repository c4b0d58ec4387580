"""The photos as a page gets them: a list of them, and pictures."""

import hashlib
import io
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from ...annotations import Image
from ...formats.images import load_reduced

_QUALITY = 88


class Listing:
    """Each of the ``photos`` is a name and a digest, and ``version`` changes when any does."""

    def __init__(self, images: Sequence[Image]) -> None:
        self.images = images
        self.by_name = {image.file_name: image for image in images}
        self.photos = sorted((image.file_name, image.digest) for image in images)
        self.version = hashlib.sha256(ascii(self.photos).encode()).hexdigest()[:16]


def picture(photo: Image, side: int) -> bytes:
    """An upright JPEG, whose longer side is at most ``side``."""
    return _jpeg(photo.path, side, photo.digest)


@lru_cache(maxsize=128)
def _jpeg(path: Path, side: int, digest: str | None) -> bytes:
    load_reduced(path, side).save(content := io.BytesIO(), 'JPEG', quality=_QUALITY)
    return content.getvalue()
