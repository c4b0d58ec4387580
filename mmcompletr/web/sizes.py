"""The lengths of each class's objects, as the report plots them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..annotations import Annotations
from ..annotations.sizes import Sizes
from ..formats.pictures import colour_of
from ..labeling.quality import Quality

_BINS, _MOST_TICKS = 40, 7


class ClassSizes(NamedTuple):
    name: str
    colour: str
    quartiles: list[float]
    histogram: list[int]


class SizePlot(NamedTuple):
    """Histograms on one log axis. Each of ``ticks`` is a share of that axis, with its value."""

    classes: list[ClassSizes]
    ticks: list[tuple[float, float]]
    unit: str
    objects: int
    outlined: int

    @classmethod
    def of(cls, labels: Annotations, sizes: Sizes) -> SizePlot | None:
        shown = ~labels.boxes.crowd & (sizes.length > 0)
        if not shown.any():
            return None
        boxes, lengths = labels.boxes[shown], sizes.length[shown]
        logs = np.log10(lengths)
        # Wide enough for a tick, however alike the objects are.
        low, high = logs.min() - 0.2, logs.max() + 0.2
        classes = []
        for label in np.unique(boxes.label).tolist():
            own = boxes.label == label
            quartiles = [float(f'{q:.3g}') for q in np.percentile(lengths[own], [25, 50, 75])]
            histogram = np.histogram(logs[own], _BINS, (low, high))[0].tolist()
            classes.append(
                ClassSizes(labels.class_names[label], colour_of(label), quartiles, histogram)
            )
        return cls(
            classes, _ticks(low, high), sizes.unit, len(boxes), int(sizes.outlined[shown].sum())
        )


def on_small_objects(quality: Quality | None) -> str | None:
    """A warning, if the audit shows that the labels' sizes are biased."""
    if not (quality and quality.small_missed_more):
        return None
    small, *others = quality.missed_by_size
    return (
        f'Small objects are missed more often, so the measured sizes are too large on average. In '
        f'the audit, {small.missed:,} of the {small.objects:,} objects up to {small.upto:.0f} px '
        f'had no box, against {sum(band.missed for band in others):,} of the '
        f'{sum(band.objects for band in others):,} larger ones.'
    )


def _ticks(low: float, high: float) -> list[tuple[float, float]]:
    for multiples in (1, 2, 5), (1,):
        values = np.outer(10 ** np.arange(np.floor(low), high), multiples).ravel()
        places = (np.log10(values) - low) / (high - low)
        ticks = [tick for tick in zip(places, values, strict=True) if 0 <= tick[0] <= 1]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks
