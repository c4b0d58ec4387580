"""How long a session takes to store an edit, show its photo and ask, on a large made-up run."""

import argparse
import json
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import safetensors.numpy
from PIL import Image as Picture
from quality import print_heading, print_row
from scipy.special import expit

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.apis import Session
from mmcompletr.labeling.events import Accept, Move, Reject
from mmcompletr.labeling.findings import Findings
from mmcompletr.labeling.log import EventLog
from mmcompletr.labeling.thresholds import Thresholds
from mmcompletr.runs.folder import RunFolder
from mmcompletr.runs.photos import with_digests
from mmcompletr.runs.publishing import publish, writing

CLASSES, PITCH, SIDE, GIVEN, TURNS = ('pear', 'fig', 'plum'), 40, 24, 300, 15
PHOTOS, EVENTS, PER_PHOTO, FEATURES = 10_000, 50_000, 50, 256


def make_run(
    root: Path,
    photos: int = PHOTOS,
    events: int = EVENTS,
    per_photo: int = PER_PHOTO,
    features: int = FEATURES,
) -> None:
    """Detections on a grid, half of them objects, whose features tell their class."""
    rng, count, columns = np.random.default_rng(0), photos * per_photo, int(per_photo**0.5) + 1
    (root / 'photos').mkdir()
    images, size = [], (columns * PITCH, columns * PITCH)
    for i in range(photos):
        path = root / f'photos/{i}.png'
        Picture.new('P', size, (i % 256, i // 256 % 256, 0)).save(path)
        images.append(Image(i + 1, path.name, *size, path=path))

    cells, real = np.arange(count) % per_photo, rng.random(count) < 0.5
    label = rng.integers(len(CLASSES), size=count)
    looks = np.empty((count, features), np.float16)
    for rows in np.array_split(np.arange(count), 100):
        looks[rows] = rng.standard_normal((len(rows), features), np.float32) / features**0.5
        looks[rows, np.where(real, label, -1)[rows]] += 0.2
    found = Boxes.of(
        np.c_[cells % columns * PITCH, cells // columns * PITCH, np.full((count, 2), SIDE)],
        image=np.arange(count) // per_photo,
        label=label,
        score=expit(rng.normal(np.where(real, 1, -1.5))),
        origin=Origin.COMPLETED,
        features=looks,
        class_probs=(0.85 * np.eye(len(CLASSES))[label] + 0.05).astype(np.float16),
    )
    drawn = found.bare[np.flatnonzero(real)[:GIVEN]]
    drawn = Boxes.of(drawn.xywh + 1, image=drawn.image, label=drawn.label)
    categories = tuple(Category(id, name) for id, name in enumerate(CLASSES, 1))
    given = with_digests(Annotations(tuple(images), categories, drawn))
    thresholds = Thresholds.fixed(0.4, len(CLASSES), calibrated=True)
    findings = Findings(given, found, thresholds, images=root / 'photos')

    folder = RunFolder(root / 'run')
    with writing(folder, 'complete', [], []):
        findings.save(folder.draft.findings)
        listed = [dict(id=each.id, name=each.name) for each in categories]
        about = json.dumps(dict(categories=listed, thresholds=asdict(thresholds)))
        safetensors.numpy.save_file(
            {'none': np.zeros(1)}, folder.draft.weights, dict(mmcompletr=about)
        )
        publish(folder)
    boxes = findings.detections
    said = (
        (Accept if real[row] else Reject)(
            photo=given.images[boxes.image[row]].file_name,
            digest=given.images[boxes.image[row]].digest,
            box=int(boxes.id[row]),
            class_id=CLASSES[label[row]],
            bbox=boxes.xywh[row],
            by='ann',
        )
        for row in rng.choice(count, events, replace=False)
    )
    EventLog(folder.events, said)


def time_session(run: Path, saving: bool) -> list[str]:
    """In processor seconds, and the edit also on the clock, as it waits for the disk."""

    def seconds(work: Callable[[], object]) -> tuple[float, float]:
        start = time.process_time(), time.perf_counter()
        work()
        return time.process_time() - start[0], time.perf_counter() - start[1]

    def edit() -> None:
        photo = session.photos[rng.integers(len(session.photos))].file_name
        box = session.sheet(photo)['boxes'][-1]
        seen = dict(photo=photo, box=box['id'], class_id=box['class'], bbox=box['bbox'])
        session.record([Move(**seen, to=np.add(box['bbox'], 1))])
        session.sheet(photo)

    start, rng, session = time.process_time(), np.random.default_rng(1), Session(run)
    session.ask()
    opening = time.process_time() - start
    turns = [(*seconds(edit), *seconds(session.ask)) for _ in range(TURNS)]
    edits, waits, asks, _ = np.transpose(turns)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    figures = [
        opening,
        np.median(edits),
        edits.max(),
        np.median(waits),
        np.median(asks),
        asks.max(),
    ]
    cells = [*(f'{each:.3f} s' for each in figures), f'{peak:.2f} GB']
    if saving:
        cells.append(f'{seconds(session.save)[0]:.0f} s')
        cells.append(f'{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB')
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--photos', type=int, default=PHOTOS)
    parser.add_argument('--events', type=int, default=EVENTS)
    parser.add_argument('--detections', type=int, default=PER_PHOTO, help='on each photo')
    parser.add_argument('--features', type=int, default=FEATURES)
    parser.add_argument('--save', action='store_true', help='also write all outputs')
    args = parser.parse_args()

    times = (
        'Opening and first ask',
        'Edit',
        'Slowest edit',
        'Edit on the clock',
        'Ask',
        'Slowest ask',
    )
    print_heading('Photos', 'Events', *times, 'Memory', *['Save', 'Memory'] * args.save)
    with TemporaryDirectory() as root:
        sizes = args.photos, args.events, args.detections, args.features
        # Each in a process of its own, so that the peak memory is the session's alone.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make_run, Path(root), *sizes).result()
        with ProcessPoolExecutor(1) as pool:
            cells = pool.submit(time_session, Path(root, 'run'), args.save).result()
    print_row(f'{args.photos:,}', f'{args.events:,}', *cells)


if __name__ == '__main__':
    main()
