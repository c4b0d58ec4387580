"""The photos and labels that a studio starts from."""

from collections.abc import Sequence
from pathlib import Path

from ...annotations import Annotations, InputError
from ...annotations.names import IMAGE_SUFFIXES
from ...formats import coco
from ...formats.files import walk
from ...formats.image_folder import ImageFolder
from ...formats.loading import load_labels
from ...fusion import build_aggregator
from ...labeling.findings import Findings
from ...labeling.review.decisions import NamedBox
from .folder import StudioFolder


def require_photos(images: Path) -> None:
    """Before anything is written, so that a wrong folder leaves nothing behind."""
    files = walk(ImageFolder(images).root)
    if not any(file.suffix.lower() in IMAGE_SUFFIXES for file in files):
        raise InputError(f'{images} holds no image.')


def starting_labels(paths: Sequence[Path], images: Path, folder: StudioFolder) -> Annotations:
    """Those in ``paths``, which are copied for the next start, or else the last start's."""
    labels = load_labels(paths, images) if paths else folder.read_given()
    if paths:
        coco.write(labels, folder.given)
    return build_aggregator('bdc').fuse(labels).fused if len(labels.annotators) > 1 else labels


def check_same_labels(paths: Sequence[Path], images: Path, findings: Findings) -> None:
    """A trained run has its labels, and would drop any other box without a word."""
    drawn = findings.consensus.labels if findings.consensus else findings.given
    if paths and _named(load_labels(paths, images)) != _named(drawn):
        raise InputError(
            f'The run was trained on other boxes than those in {", ".join(map(str, paths))}. Leave '
            'out --labels, choose another --out, or first run `mmcompletr complete` on them.'
        )


def _named(labels: Annotations) -> set[tuple[str, NamedBox]]:
    names = (labels.images[image].file_name for image in labels.boxes.image)
    return set(zip(names, NamedBox.all_of(labels.boxes, labels.class_names), strict=True))
