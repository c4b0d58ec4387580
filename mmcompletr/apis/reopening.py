"""Reading the findings of a finished run, whichever release wrote it."""

from dataclasses import replace
from pathlib import Path

from ..annotations import Boxes, InputError, Origin
from ..formats import read
from ..formats.image_folder import ImageFolder
from ..formats.npz import load_boxes_if_whole
from ..labeling.findings import Findings
from ..labeling.learned import read_about
from ..labeling.merging import distinct
from ..labeling.thresholds import Thresholds
from ..runs.folder import RunFolder
from .configs import load_config


def open_findings(folder: RunFolder, images: Path | None) -> Findings:
    """``images`` is where the images lie, if no longer where the run found them."""
    findings = Findings.load(folder.findings) or _from_outputs(folder)
    images = images or findings.images
    if images is None or not images.exists():
        raise InputError(
            f'The images of {folder.root} are not in {images}. Give their folder as `images`.'
        )
    photos, located = ImageFolder(images), []
    for image in findings.given.images:
        try:
            file = photos.find(image.file_name, image.split)
        except InputError as error:
            raise InputError(f'{folder.root}, {image.file_name}: {error}') from error
        located.append(replace(image, path=photos.root / file))
    given = findings.given.replace(images=tuple(located))
    return replace(findings, given=given, images=images.resolve())


def _from_outputs(folder: RunFolder) -> Findings:
    """For a run that kept no findings. Its candidates serve if its detections are gone too."""
    listed = read(folder.root / 'candidates.json')
    found = listed.boxes.origin == Origin.COMPLETED
    seen = Boxes.of(**listed.boxes[found].arrays())
    parts = [load_boxes_if_whole(path) for path in sorted(folder.detections.glob('*.npz'))]
    if parts and None not in parts:
        seen = distinct(Boxes.concatenate([part for part in parts if part]))
    return Findings(
        listed.replace(boxes=listed.boxes[~found], sources=()),
        seen,
        Thresholds.stored(read_about(folder.weights)['thresholds']),
        images=Path(load_config(folder.config).train_dataloader.dataset.data_prefix.img),
    )
