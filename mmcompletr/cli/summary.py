"""The closing summary of a completion."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..annotations.problems import counted
from ..formats.files import MANIFEST
from ..formats.shell import shell_line
from .options import print_notes

if TYPE_CHECKING:
    from ..labeling.result import Completion


def print_completion(completion: Completion, out: Path, images: Path | None = None) -> None:
    """With the folder of ``images``, it ends with the command that trains a detector."""
    given, accepted, thresholds = completion.given, completion.accepted, completion.thresholds
    boxes, photos = counted(len(accepted), 'box'), counted(len(given.images), 'image')
    if completion.warning:
        print(f'Warning: {completion.warning}\n')
    if completion.trained:
        print(f'Added {boxes} to the {len(given.boxes):,} given, in {photos}.\n')
    else:
        print(f'Found {boxes} in {photos}.\n')
    width = max(map(len, ('class', *given.class_names)))
    print(f'  {"class":{width}}    given    added  threshold')
    for label, name in enumerate(given.class_names):
        before, added = (np.count_nonzero(b.label == label) for b in (given.boxes, accepted))
        shown = f'{thresholds.values[label]:.2f}' if label in completion.found.label else '-'
        print(f'  {name:{width}} {before:8,} {added:8,} {shown:>10}')
    print()
    if completion.trained and thresholds.held_out and not completion.warning:
        print(
            f'Of {counted(thresholds.held_out, "drawn box")} held out of training, '
            f'{thresholds.recovered:,} were found again.'
        )
    if completion.answers:
        print(f'Scores follow from {counted(completion.answers, "box")} that people settled.')
    _print_quality(completion, out)
    if completion.next_step:
        print(f'Next: {completion.next_step}')
    print(f'Labels: {out / "completed.json"}')
    print(f'Sizes:  {out / "objects.csv"} ({_how_measured(completion)})')
    print(f'Report: {out / "report.html"}', flush=True)
    if (out / 'pictures' / MANIFEST).exists():
        print(f'Pictures: {out / "pictures"}')
    if cache := completion.cache:
        size = sum(path.stat().st_size for path in cache.glob('*.npy'))
        print(f'Cache:  {cache} ({size / 1e9:.2f} GB; safe to delete)', flush=True)
    if images:
        _print_training_command(out.resolve(), images.resolve())
    print_notes(note for note in completion.notes if note != completion.warning)


def _how_measured(completion: Completion) -> str:
    from ..annotations.outlines import Outline  # slow to import

    of = 'outlines' if any(map(Outline.of, completion.completed.boxes.extra)) else 'boxes'
    return f'of {of}, ' + (f'at {size} a pixel' if (size := completion.pixel_size) else 'in pixels')


def _print_quality(completion: Completion, out: Path) -> None:
    from ..labeling.advice import on_counts  # slow to import

    if quality := completion.quality:
        print(f'Audited: {quality}.')
        for name, count in quality.counts.items():
            print(f'  Objects of {name}, with a box or without: {count:,.0f}')
        if (width := on_counts(quality)) not in (completion.next_step or ''):
            print(width)
        if quality.unsearched:
            print(f'These leave out {counted(quality.unsearched, "image")} not yet searched.')
        if quality.small_missed_more:
            print('Small objects are missed more often, so the boxes overstate the typical size.')
        print(f'Counts: {out / "estimates.csv"} by photo, {out / "totals.csv"} by folder')
        return
    if yardstick := completion.yardstick:
        print(
            f'On {counted(yardstick.images, "complete image")} left out of training: precision '
            f'{yardstick.precision:.2f}, recall {yardstick.recall:.2f}.'
        )
    else:
        print('Precision and recall have not been measured on these images.')
    print(
        "counts.csv includes the model's mistakes. There is no estimates.csv or totals.csv, as "
        'only an audit can correct for those: make one in `mmcompletr studio`.'
    )


def _print_training_command(run: Path, images: Path) -> None:
    options = '--images', images, '--out', f'{run}-detector'
    command = shell_line('mmcompletr', 'train', run / 'completed.json', *options)
    print(f'To train a detector on these labels:\n  {command}', flush=True)
