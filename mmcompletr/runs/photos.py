"""Finding a run's photos by their content, wherever they lie and whatever they are now called."""

from __future__ import annotations

import hashlib
import os
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags
from PIL import Image as Picture

from ..annotations import Annotations, Image, InputError
from ..formats.digests import file_digest, once_per_file
from ..formats.image_folder import ImageFolder
from ..formats.images import measure_image
from ..labeling.findings import Findings
from ..labeling.identity import PhotoIndex, measured

# A change in such a file, or in a JPEG, shows in its length or near its ends.
_COMPRESSED, _END_BYTES = {'.png', '.heic', '.heif'}, 1 << 16
_DIGEST_LENGTH = 16
# In front of the name of a missing photo, once another file has taken that name.
_SET_ASIDE = 'set aside'


@once_per_file
def photo_digest(path: Path) -> str:
    """A JPEG's leaves out its tags, which viewers rewrite, but for the orientation."""
    with path.open('rb') as file:
        is_jpeg = file.read(2) == b'\xff\xd8'
        if not is_jpeg and path.suffix.lower() not in _COMPRESSED:
            return file_digest(path)[:_DIGEST_LENGTH]
        start, orientation = _past_the_tags(file) if is_jpeg else (0, 1)
        length = file.seek(0, os.SEEK_END) - start
        digest = hashlib.sha256(ascii((length, orientation)).encode())
        for offset in (0, max(length - _END_BYTES, 0)):
            file.seek(start + offset)
            digest.update(file.read(_END_BYTES))
    return digest.hexdigest()[:_DIGEST_LENGTH]


def _past_the_tags(jpeg: BinaryIO) -> tuple[int, object]:
    """Where the application and comment segments end, and the orientation that they give."""
    exif = Picture.Exif()
    while len(head := jpeg.read(4)) == 4 and (0xE0 <= head[1] <= 0xEF or head[1] == 0xFE):
        segment = jpeg.read(max(int.from_bytes(head[2:], 'big') - 2, 0))
        if segment.startswith(b'Exif\0\0'):
            with suppress(SyntaxError, struct.error):  # as Pillow does when it opens the file
                exif.load(segment)
    return jpeg.tell() - len(head), exif.get(ExifTags.Base.Orientation, 1)


def with_digests(labels: Annotations) -> Annotations:
    images = (replace(i, digest=photo_digest(i.path)) if i.path else i for i in labels.images)
    return labels.replace(images=tuple(images))


class PhotoFolder:
    def __init__(self, root: Path) -> None:
        self._given, self._folder = root, ImageFolder(root)

    @property
    def has_photos(self) -> bool:
        return bool(self._folder.files)

    def locate(self, findings: Findings) -> Findings:
        """Each photo gets its file's path, and a renamed one its new name. Others get no path."""
        images = [
            replace(image, path=self._under_its_name(image)) for image in findings.given.images
        ]
        # A namesake in another folder must not take the file of the photo that lies there.
        exact = {i.path for i in images if i.path == self._folder.root / i.file_name}
        for i, image in enumerate(images):
            if image.path in exact and image.path != self._folder.root / image.file_name:
                images[i] = replace(image, path=None)
        taken = {image.path for image in images}
        for i, image in enumerate(images):
            if image.path:
                digest, found_as = photo_digest(image.path), self._name_of(image.path)
                images[i] = replace(image, digest=digest, found_as=found_as)
            elif image.digest and (path := self._with_content(image.digest, taken)):
                images[i] = replace(image, file_name=self._name_of(path), path=path, found_as=None)
                taken.add(path)
        located = _with_images(findings, images)
        root = self._given.resolve()
        return located if findings.images == root else replace(located, images=root)

    def unlisted(
        self, images: Sequence[Image], wanted: Iterable[tuple[str, str | None]] | None = None
    ) -> list[Image]:
        """The photos here that are none of ``images``, still without sizes.

        Args:
            wanted: Their names and digests, instead of all.
        """
        taken, index = {image.path for image in images}, PhotoIndex(images)
        found: list[Image] = []
        first_id = max((image.id for image in images if isinstance(image.id, int)), default=0) + 1
        everything = ((str(file), None) for file in self._folder.files) if wanted is None else ()
        for name, digest in wanted or everything:
            if wanted and index.find(name, digest) is not None:
                continue
            path = self._under_its_name(Image(0, name, digest=digest))
            if not path and digest and (path := self._with_content(digest, taken)):
                name = self._name_of(path)
            if path and path not in taken:
                found.append(
                    Image(first_id + len(found), name, path=path, digest=photo_digest(path))
                )
                taken.add(path)
        return found

    def _under_its_name(self, image: Image) -> Path | None:
        """Where earlier releases kept no digest, at least the size must be the same."""
        if image.file_name.startswith(f'{_SET_ASIDE}/{image.id}/'):
            return None
        with suppress(InputError, OSError):
            path = self._folder.root / self._folder.find(image.file_name, image.split)
            if image.digest:
                return path if photo_digest(path) == image.digest else None
            return path if not image.size or measure_image(path)[:2] == image.size else None
        return None

    def _with_content(self, digest: str, taken: set[Path | None]) -> Path | None:
        return next((path for path in self._by_digest.get(digest, ()) if path not in taken), None)

    @cached_property
    def _by_digest(self) -> dict[str, list[Path]]:
        paths: dict[str, list[Path]] = {}
        for path in (self._folder.root / file for file in self._folder.files):
            with suppress(OSError):
                paths.setdefault(photo_digest(path), []).append(path)
        return paths

    def _name_of(self, path: Path) -> str:
        return path.relative_to(self._folder.root).as_posix()


def joined_by(photos: Sequence[Image], findings: Findings) -> Findings:
    """With these after all other photos, yet to be searched."""
    if not photos:
        return findings
    findings = _with_images(findings, [*findings.given.images, *photos])
    names = tuple(photo.file_name for photo in photos)
    unsearched = findings.unsearched.union(names)
    return replace(findings, joined=findings.joined + names, unsearched=unsearched)


def all_measured(findings: Findings) -> Findings:
    """A photo that cannot be read is left without a path."""
    images = []
    for image in findings.given.images:
        try:
            images.append(measured(image))
        except InputError:
            images.append(replace(image, path=None))
    return _with_images(findings, images)


def _with_images(findings: Findings, images: list[Image]) -> Findings:
    """These very findings, if nothing has changed."""
    before, present = findings.given.images, {i.file_name for i in images if i.path}
    after = tuple(
        replace(image, file_name=f'{_SET_ASIDE}/{image.id}/{image.file_name}')
        if not image.path and image.file_name in present
        else image
        for image in images
    )
    if after == before:
        return findings
    names = {old.file_name: new.file_name for old, new in zip(before, after, strict=False)}
    return replace(
        findings,
        given=findings.given.replace(images=after),
        joined=tuple(names[name] for name in findings.joined if name in names),
        unsearched=frozenset(names[name] for name in findings.unsearched if name in names),
    )
