"""Writing ``report.html`` and the folder beside it."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from boltons.iterutils import chunked

from ..annotations import Annotations, Boxes
from ..formats import coco
from ..formats.files import claim_folder, json_bytes, put_file, write_atomically
from ..fusion import Consensus
from ..fusion.ratings import AGREEMENT_PRIOR
from ..labeling.events import to_json
from ..labeling.evidence import Evidence
from ..labeling.log import EventLog
from ..labeling.result import Completion
from ..labeling.review.files import VERSION as REVIEW_VERSION
from .annotators import annotator_rows
from .pictures import plan_pictures, write_pictures
from .rendering import render
from .scene import STEPS, Scene
from .sizes import SizePlot, on_small_objects

PAGE_FILE, FOLDER = 'report.html', 'report'
# The page fetches boxes for this many photos at a time.
PHOTOS_PER_CHUNK = 24
_MOST_TOTALS = 300
_KEPT_NAMES = {'complete': 'Added', 'predict': 'Found', 'fuse': 'Fused'}


def report_paths(out: Path) -> list[Path]:
    return [out / PAGE_FILE, out / FOLDER]


def write_report(
    out: Path,
    *,
    completion: Completion | None = None,
    consensus: Consensus | None = None,
    evidence: Evidence | None = None,
    detections: Boxes | None = None,
    log: EventLog | None = None,
    home: Path | None = None,
) -> Path:
    """Write the report of a completion, of a consensus, or of a completion of a consensus.

    Args:
        evidence: What people have said of the result, which a saved review carries forward.
        detections: The model's, including those that people have settled and may yet withdraw.
        log: The run's. Of the steps that a browser has kept, the page drops those that it holds.
        home: The folder that the report will end up in, if ``out`` is only a draft of that.

    Returns:
        The page.
    """
    if completion:
        scene, notes = (
            Scene.of_completion(completion, consensus, evidence, detections),
            completion.notes,
        )
    elif consensus:
        scene, notes = Scene.of_consensus(consensus, evidence), consensus.notes
    else:
        raise ValueError('A report needs a completion or a consensus.')
    command = 'fuse' if not completion else 'complete' if completion.trained else 'predict'
    (page, folder), home, output = report_paths(out), home or out, scene.output
    scripts: dict[str, bytes] = {}

    def script(content: object) -> str:
        """Its name follows its content, so that no page can load another run's boxes."""
        text = b'document.currentScript.receive(%b);\n' % json_bytes(content)
        scripts[name := f'boxes/{hashlib.sha256(text).hexdigest()[:20]}.js'] = text
        return name

    order = np.argsort(-scene.doubts, kind='stable').tolist()
    # The given boxes do not change with the threshold, and so neither do the pictures.
    pictures = plan_pictures(scene.given if command == 'complete' else output)
    data = {
        'keptName': _KEPT_NAMES[command],
        'foundAreLabels': command == 'fuse',
        'classes': scene.classes(),
        'steps': STEPS,
        'voters': consensus.labels.annotators if consensus else (),
        'annotators': annotator_rows(consensus) if consensus else [],
        'photos': [scene.photo(i) | {'pictures': (p := pictures[i]) and p.files} for i in order],
        'folder': FOLDER,
        'chunks': [
            script([*map(scene.boxes_on, part)]) for part in chunked(order, PHOTOS_PER_CHUNK)
        ],
        'photosPerChunk': PHOTOS_PER_CHUNK,
        'labels': script({'coco': coco.to_dict(output), 'ids': output.boxes.id.tolist()}),
        'events': script([*map(to_json, scene.evidence.events)]),
        'applied': sorted({e.gesture for e in log.events if e.gesture}) if log else [],
        'reviewVersion': REVIEW_VERSION,
    }
    claim_folder(folder, {*scripts, *(name for p in pictures if p for name in p.files)})
    write_pictures(filter(None, pictures), folder)
    for name, content in scripts.items():
        put_file(folder / name, content)
    html = render(
        'report.html',
        data=data,
        command=command,
        completion=completion,
        consensus=consensus,
        notes=_without_folders(notes, home, output),
        run=home.resolve().name,
        sizes=SizePlot.of(output, completion.sizes) if completion else None,
        small_missed=on_small_objects(completion.quality if completion else None),
        disputed=scene.disputed,
        most_totals=_MOST_TOTALS,
        agreement_prior=AGREEMENT_PRIOR,
    )
    write_atomically(page, html)
    return page


def _without_folders(notes: Iterable[str], run: Path, labels: Annotations) -> list[str]:
    """A report is passed on, and should not tell where its files lay on this machine."""
    near = {run, Path.cwd(), Path.home(), *(path.parent for path in labels.input_files)}
    spellings = {spelling for path in near for spelling in (path.absolute(), path.resolve())}
    folders = {str(f) for path in spellings for f in (path, *path.parents) if f.name}
    longest_first = '|'.join(map(re.escape, sorted(folders, key=len, reverse=True)))
    pattern = re.compile(rf'(?<![\w.])(?:{longest_first}){re.escape(os.sep)}')
    return [pattern.sub('', note) for note in notes]
