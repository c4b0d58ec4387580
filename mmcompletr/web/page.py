"""Writing ``report.html`` and the folder beside it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from boltons.iterutils import chunked

from ..formats.files import claim_folder, json_bytes, put_file, write_atomically
from ..formats.shell import shell_line
from ..fusion import Consensus
from ..fusion.ratings import AGREEMENT_PRIOR
from ..labeling.evidence import Evidence
from .annotators import annotator_rows
from .pictures import Picture, plan_pictures, write_pictures
from .rendering import render
from .scene import KINDS, STEPS, Scene

if TYPE_CHECKING:  # fusing should not wait for completion's imports
    from ..labeling.result import Completion

PAGE_FILE, FOLDER = 'report.html', 'report'
# The page fetches boxes for this many images at a time. They come as scripts, which is the only
# way for a page that was opened from a disk to load more data.
IMAGES_PER_CHUNK = 24
_KEPT_NAMES = {'complete': 'Added', 'predict': 'Found', 'fuse': 'Fused'}


def report_paths(out: Path) -> list[Path]:
    return [out / PAGE_FILE, out / FOLDER]


def write_report(
    out: Path,
    *,
    completion: Completion | None = None,
    consensus: Consensus | None = None,
    evidence: Evidence | None = None,
    home: Path | None = None,
    arguments: Sequence[str] = (),
) -> Path:
    """Write the report of a completion, of a consensus, or of a completion of a consensus.

    Args:
        evidence: The review behind the result, whose decisions the page carries forward.
        home: The folder that the report will end up in, if ``out`` is only a draft of that.
        arguments: Those of the command that made the result, but for ``--out`` and ``--review``.

    Returns:
        The page.
    """
    if completion:
        scene, notes = Scene.of_completion(completion, consensus), completion.notes
    elif consensus:
        scene, notes = Scene.of_consensus(consensus), consensus.notes
    else:
        raise ValueError('A report needs a completion or a consensus.')
    page, folder = report_paths(out)
    order = np.argsort(-scene.doubts, kind='stable').tolist()
    # The given boxes do not change with the threshold, and so neither do the pictures.
    pictures = plan_pictures(scene.given if completion and completion.trained else scene.output)
    chunks = _chunks(scene, order)
    claim_folder(folder, {*chunks, *(name for p in pictures if p for name in p.files)})
    write_pictures(filter(None, pictures), folder)
    for name, content in chunks.items():
        put_file(folder / name, content)

    review = {'mmcompletr_review': 1, 'images': []}
    names = [image.file_name for image in scene.given.images]
    home = (home or out).resolve()
    command = 'fuse' if not completion else 'complete' if completion.trained else 'predict'
    data = {
        'command': command,
        'keptName': _KEPT_NAMES[command],
        'foundAreLabels': command == 'fuse',
        # Unsaved decisions outlive a new threshold, but not a new review or another dataset.
        'storageKey': _digest(json_bytes([str(home), names, review])),
        'classes': scene.given.class_names,
        'classIds': [category.id for category in scene.given.categories],
        'thresholds': completion.thresholds.values if completion else None,
        'given': scene.counts(scene.given.boxes),
        'kept': scene.counts(scene.scored[scene.kept]),
        'histograms': scene.histograms(),
        'steps': STEPS,
        'kinds': KINDS,
        'voters': consensus.labels.annotators if consensus else (),
        'annotators': annotator_rows(consensus) if consensus else [],
        'images': _images(scene, pictures, order),
        'folder': FOLDER,
        'chunks': list(chunks),
        'imagesPerChunk': IMAGES_PER_CHUNK,
        'review': review,
    }
    rerun = ['mmcompletr', command, *arguments, '--out', home, '--review', 'review.json']
    html = render(
        'report.html',
        data=data,
        completion=completion,
        consensus=consensus,
        notes=notes,
        run=home.name,
        rerun=shell_line(*rerun) if arguments else None,
        agreement_prior=AGREEMENT_PRIOR,
    )
    write_atomically(page, html)
    return page


def _images(scene: Scene, pictures: list[Picture | None], order: list[int]) -> list[dict[str, Any]]:
    output = scene.output
    rows = output.boxes.rows_by_image()
    entries = [
        {
            'index': index,
            'id': image.id,
            'name': image.file_name,
            'size': [image.width or 1, image.height or 1],
            'complete': image.complete,
            'pictures': picture and picture.files,
            'labels': sorted(set(output.boxes.label[rows[index]].tolist())),
        }
        for index, (image, picture) in enumerate(zip(output.images, pictures, strict=True))
    ]
    return [entries[i] for i in order]


def _chunks(scene: Scene, order: list[int]) -> dict[str, bytes]:
    """By file name, which follows the content, so that no page can load another run's boxes."""
    table, rows = scene.table(), scene.everything.boxes.rows_by_image()
    chunks = {}
    for number, images in enumerate(chunked(order, IMAGES_PER_CHUNK)):
        boxes = json_bytes([table[rows[image]].tolist() for image in images])
        script = b'receiveBoxes(%d,%b);\n' % (number, boxes)
        chunks[f'boxes/{_digest(script)}.js'] = script
    return chunks


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
