"""How long the next `ask` takes after an answer, on a finished run repeated to any size."""

import argparse
import math
import resource
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from quality import print_heading, print_row

from mmcompletr.annotations import Boxes
from mmcompletr.apis import Session
from mmcompletr.apis.reopening import open_findings
from mmcompletr.runs.folder import RunFolder

EARLIER_ANSWERS, TURNS = 300, 7


def repeat(run: Path, candidates: int, root: Path) -> None:
    """Into ``root``. The copies of an image are links to it, and have no drawn box."""
    findings = open_findings(RunFolder(run), None)
    seen, listed = findings.seen, findings.given.images
    copies, images = range(math.ceil(candidates / len(seen))), []
    (root / 'images').mkdir()
    for id, image in enumerate(listed * len(copies), 1):
        assert image.path
        (link := root / f'images/{id}{image.path.suffix}').symlink_to(image.path.resolve())
        images.append(replace(image, id=id, file_name=link.name))
    boxes = (seen.replace(image=seen.image + i * len(listed)) for i in copies)
    seen = Boxes.concatenate([*boxes])[:candidates]
    given = findings.given.replace(images=tuple(images))
    findings = replace(findings, given=given, seen=seen, images=root / 'images')
    findings.save(RunFolder(shutil.copytree(run, root / 'run')).findings)


def time_asking(run: Path) -> tuple[float, ...]:
    """Seconds for the first ask, and for a later one on the clock and of the processor; then GB."""
    start, session = time.perf_counter(), Session(run)  # left open, as saving is not timed
    questions, first = session.ask(EARLIER_ANSWERS), time.perf_counter() - start
    for turn, question in enumerate(questions):
        session.answer(question, question.class_name if turn % 2 else None)
    question, times = session.ask()[0], []
    for _ in range(TURNS):
        session.answer(question, None)
        starts = time.perf_counter(), time.process_time()
        question = session.ask()[0]
        times.append(np.subtract((time.perf_counter(), time.process_time()), starts))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return first, *np.median(times, axis=0), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('run', type=Path, metavar='RUN')
    parser.add_argument('--candidates', type=int, nargs='+', default=[5_000, 500_000])
    args = parser.parse_args()

    print_heading('Candidates', 'Opening and first ask', 'Next ask', 'Of it, processor time', 'GB')
    for candidates in args.candidates:
        with TemporaryDirectory() as root:
            # Each in a process of its own, so that the peak memory is the session's alone.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(repeat, args.run, candidates, Path(root)).result()
            with ProcessPoolExecutor(1) as pool:
                *seconds, peak = pool.submit(time_asking, Path(root, 'run')).result()
        print_row(f'{candidates:,}', *(f'{each:.2f} s' for each in seconds), f'{peak:.2f}')


if __name__ == '__main__':
    main()
