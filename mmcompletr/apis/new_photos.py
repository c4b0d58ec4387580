"""Photos that join a run with the review of a prediction on them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..annotations import Annotations, Boxes, Image, InputError
from ..annotations.problems import counted
from ..formats.image_folder import ImageFolder
from ..formats.loading import StrPath
from ..labeling.findings import Findings
from ..labeling.review.runs import images_in
from ..runs.folder import RunFolder
from .completer import load_model


def new_photos(
    labels: Annotations, images: Path, review: StrPath | None, earlier: Sequence[str]
) -> list[Image]:
    """Those in ``images`` that the labels lack, and that the review names or that came earlier."""
    folder, taken = ImageFolder(images), {image.path for image in labels.images}
    photos: list[Image] = []
    first_id = max((i.id for i in labels.images if isinstance(i.id, int)), default=0) + 1
    for name in dict.fromkeys([*earlier, *(images_in(review) if review else ())]):
        try:
            file = folder.find(name)
        except InputError:
            continue  # the review says that its decisions there have no effect
        if (path := folder.root / file) not in taken:
            frame = folder.frame(file)
            photos.append(Image(first_id + len(photos), name, frame.width, frame.height, path=path))
            taken.add(path)
    return photos


def with_photos(labels: Annotations, photos: list[Image]) -> Annotations:
    if not photos:
        return labels
    return labels.replace(images=(*labels.images, *photos)).noting(
        f'Added {counted(len(photos), "image")} that a review names and the labels do not list.'
    )


def joined_by(
    photos: list[Image], findings: Findings, model: RunFolder, device: str | None
) -> Findings:
    """With the photos after all other images, and with what the ``model`` sees on them."""
    findings = replace(findings, joined=tuple(photo.file_name for photo in photos))
    if not photos:
        return findings
    seen = load_model(model, device)([photo.path for photo in photos if photo.path])
    boxes = seen.replace(image=seen.image + len(findings.given.images))
    return replace(
        findings,
        given=findings.given.replace(images=(*findings.given.images, *photos)),
        seen=Boxes.concatenate([findings.seen, boxes]),
    )
