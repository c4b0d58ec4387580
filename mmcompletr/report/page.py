"""Writing ``report.html`` and the folder beside it."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from boltons.iterutils import chunked
from markupsafe import Markup

from ..annotations.problems import counted
from ..completion.review import Reviewed
from ..completion.review.review_file import to_json
from ..formats.files import claim_folder, json_bytes, put_file, write_atomically
from ..fusion import Consensus
from ..version import __version__
from .annotators import annotator_rows
from .pictures import Picture, plan_pictures, write_pictures
from .scene import KINDS, STEPS, Scene

if TYPE_CHECKING:  # fusing should not wait for completion's imports
    from ..completion.result import Completion

PAGE_FILE, FOLDER = 'report.html', 'report'
# The page fetches boxes for this many images at a time. They come as scripts, which is the only
# way for a page that was opened from a disk to load more data.
IMAGES_PER_CHUNK = 24

_STATIC = Path(__file__).parent / 'static'


def report_paths(out: Path) -> list[Path]:
    return [out / PAGE_FILE, out / FOLDER]


def write_report(
    out: Path,
    *,
    completion: Completion | None = None,
    consensus: Consensus | None = None,
    reviewed: Reviewed | None = None,
) -> Path:
    """Write the report of a completion, of a consensus, or of a completion of a consensus.

    Args:
        reviewed: The review behind the result, whose decisions the page carries forward.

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

    review = to_json(reviewed.decisions if reviewed else {})
    names = [image.file_name for image in scene.given.images]
    data = {
        # Unsaved decisions outlive a new threshold, but not a new review or another dataset.
        'storageKey': _digest(json_bytes([str(out.resolve()), names, review])),
        'classes': scene.given.class_names,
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
    html = _template().render(
        data=data, completion=completion, consensus=consensus, notes=notes, run=out.resolve().name
    )
    write_atomically(page, html.encode(errors='xmlcharrefreplace'))
    return page


def _images(scene: Scene, pictures: list[Picture | None], order: list[int]) -> list[dict[str, Any]]:
    output = scene.output
    rows = output.boxes.rows_by_image()
    entries = [
        {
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


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / 'templates'),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    environment.filters |= {'counted': counted, 'formatted': format}
    environment.globals |= {
        'version': __version__,
        'static': lambda name: Markup((_STATIC / name).read_text('utf-8')),
    }
    return environment.get_template('report.html')
