"""The photos in a folder, none of which is opened before it is needed."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ...annotations import Annotations, Category, Image, InputError
from ...formats.image_folder import ImageFolder
from ...formats.images import load_reduced, measure_image
from ...labeling.review.decisions import positions_by_name

_QUALITY = 88


class Photos:
    """The images of some labels, and then all others that the folder holds.

    Attributes:
        labels: With every photo and its path. Those that were ``unlisted`` have no size yet.
        listing: Changes when the ``names`` do.
    """

    def __init__(self, root: Path, given: Annotations) -> None:
        folder = ImageFolder(root)
        listed = [replace(image, path=image.path or _find(folder, image)) for image in given.images]
        paths, names = {image.path for image in listed}, positions_by_name(given)
        files = ((str(file), folder.root / file) for file in folder.files)
        others = ((name, path) for name, path in files if name not in names and path not in paths)
        first_id = max((image.id for image in listed if isinstance(image.id, int)), default=0) + 1
        self.unlisted = [
            Image(i, name, path=path) for i, (name, path) in enumerate(others, first_id)
        ]
        if not listed and not self.unlisted:
            raise InputError(f'{root} holds no image.')
        self.labels = given.replace(images=(*listed, *self.unlisted))
        self.positions = positions_by_name(self.labels)
        self.names = sorted(self.positions)
        self.listing = hashlib.sha256(ascii((root.resolve(), self.names)).encode()).hexdigest()[:16]

    def __getitem__(self, name: str) -> Image:
        """With its size. A file that cannot be read raises ``InputError``."""
        if name not in self.positions:
            raise InputError(f'There is no photo {name!r}.')
        return measured(self.labels.images[self.positions[name]])

    def picture(self, name: str, side: int) -> bytes:
        """An upright JPEG, whose longer side is at most ``side``."""
        path = self[name].path
        assert path
        return _jpeg(path, side, path.stat().st_mtime_ns)


def measured(image: Image) -> Image:
    assert image.path
    frame = measure_image(image.path)
    return replace(image, width=frame.width, height=frame.height, size_is_extent=False)


def longer_side(path: Path | None) -> int:
    """0 if the file cannot be read."""
    try:
        return max(measure_image(path)[:2]) if path else 0
    except InputError:
        return 0


def with_classes(labels: Annotations, names: Sequence[str]) -> Annotations:
    new = [name for name in names if name not in labels.class_names]
    first_id = max((category.id for category in labels.categories), default=0) + 1
    added = tuple(Category(id, name) for id, name in enumerate(new, first_id))
    return labels.replace(categories=labels.categories + added)


def _find(folder: ImageFolder, image: Image) -> Path:
    try:
        return folder.root / folder.find(image.file_name, image.split)
    except InputError as error:
        raise InputError(f'{image.file_name}: {error}') from error


@lru_cache(maxsize=128)
def _jpeg(path: Path, side: int, changed: int) -> bytes:
    load_reduced(path, side).save(content := io.BytesIO(), 'JPEG', quality=_QUALITY)
    return content.getvalue()
