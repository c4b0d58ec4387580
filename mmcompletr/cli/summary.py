"""The closing summary of a completion."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..annotations.problems import counted
from .options import print_notes

if TYPE_CHECKING:
    from ..completion.result import Completion


def print_completion(completion: Completion, out: Path) -> None:
    given, accepted, thresholds = completion.given, completion.accepted, completion.thresholds
    print(
        f'Added {counted(len(accepted), "box")} to the {len(given.boxes):,} given, '
        f'in {counted(len(given.images), "image")}.\n'
    )
    width = max(map(len, ('class', *given.class_names)))
    print(f'  {"class":{width}}    given    added  threshold')
    for label, name in enumerate(given.class_names):
        before, added = (np.count_nonzero(b.label == label) for b in (given.boxes, accepted))
        shown = f'{thresholds.values[label]:.2f}' if label in completion.found.label else '-'
        print(f'  {name:{width}} {before:8,} {added:8,} {shown:>10}')
    if thresholds.method == 'estimated':
        print(f'\nThresholds are estimated from {thresholds.held_out} held-out drawn boxes.')
    print(f'\nLabels:   {out / "completed.json"}')
    print(f'Pictures: {out / "previews"} (yellow is drawn, blue is found)', flush=True)
    print_notes(completion.notes)
