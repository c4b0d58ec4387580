"""From the errors counted in random regions to the quality of all labels.

The regions are the sample, not the objects in them, as neighbours tend to be missed together.
Intervals come from a Bayesian bootstrap of the regions.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..annotations import Boxes
from ..evaluation.matching import match_boxes
from .quality import CONFIDENCE, Interval, Quality

_DRAWS, _DECIMALS = 1000, 4
# The bootstrap knows only the errors that it was shown. So it is also given three made-up
# regions, in which all is right, all is wrong and all is missed. Each counts as in Jeffreys' prior.
_PRIOR_WEIGHT = 0.5
# Under 1, this widens the bootstrap, which is too narrow for few and skewed regions.
_REGION_WEIGHT = 0.75


class Tally(NamedTuple):
    """Each is a table of places x classes.

    Attributes:
        listed: The boxes whose centre lies there.
        right: The ``objects`` there that have their box, wherever its centre lies.
    """

    listed: np.ndarray
    objects: np.ndarray
    right: np.ndarray

    @property
    def wrong(self) -> np.ndarray:
        return self.listed - self.right

    @property
    def missed(self) -> np.ndarray:
        return self.objects - self.right

    @classmethod
    def of(
        cls,
        boxes: Boxes,
        box_places: np.ndarray,
        objects: Boxes,
        object_places: np.ndarray,
        shape: tuple[int, int],
    ) -> Tally:
        """A place of -1 is not counted."""
        right = match_boxes(objects, boxes, np.array([0.5]))[0][0]

        def table(places: np.ndarray, labels: np.ndarray) -> np.ndarray:
            counts = np.zeros(shape)
            np.add.at(counts, (places[places >= 0], labels[places >= 0]), 1)
            return counts

        return cls(
            table(box_places, boxes.label),
            table(object_places, objects.label),
            table(object_places[right], objects.label[right]),
        )


def measure(
    sample: Tally,
    audited: Tally,
    elsewhere: Tally,
    suspected: np.ndarray,
    all_regions: int,
    class_names: tuple[str, ...],
) -> Quality:
    """The quality of labels that people went on correcting once the audit had begun.

    Corrections, the audit's own among them, do not fall on all regions alike. So the sample judges
    the *untouched* labels, which lack them, and what they mended is then counted in.

    Args:
        sample: The untouched labels against the objects in each audited region.
        audited: The present labels against the same.
        elsewhere: In one row for all other regions, the untouched labels against the present ones.
        suspected: Of all objects that the model expects to be missed, the share in each audited
            region. If that is wrong, the intervals are wider, and as true.
    """
    sample, audited, elsewhere = (Tally(*map(_with_total, t)) for t in (sample, audited, elsewhere))
    regions = len(sample.listed)
    wrong, missed = _errors_elsewhere(sample, elsewhere.listed[0], suspected, all_regions)
    listed = audited.listed.sum(axis=0) + elsewhere.objects[0]
    wrong = ((wrong - elsewhere.wrong).clip(0) + audited.wrong.sum(axis=0)).clip(0, listed)
    missed = (missed - elsewhere.missed).clip(0) + audited.missed.sum(axis=0)
    right = listed - wrong
    return Quality(
        precision=_interval(_share(right[:, -1], wrong[:, -1])),
        recall=_interval(_share(right[:, -1], missed[:, -1])),
        counts=dict(zip(class_names, map(_interval, (right + missed).round().T), strict=False)),
        regions=regions,
        all_regions=all_regions,
        objects=int(sample.objects[:, -1].sum()),
    )


def _errors_elsewhere(
    sample: Tally, listed: np.ndarray, suspected: np.ndarray, all_regions: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draws x classes: wrong and missed boxes, in the other regions, which have so many ``listed``.

    The first row is the plain estimate.
    """
    rng, size = np.random.default_rng(0), len(sample.listed)
    weights = rng.gamma(_REGION_WEIGHT, 1 / _REGION_WEIGHT, (_DRAWS, size))
    weights = np.c_[weights, rng.gamma(_PRIOR_WEIGHT, size=(_DRAWS, 3))]
    listed_in, wrong_in, missed_in = (
        np.r_[table, np.outer(made_up, _made_up_sizes(sample))]
        for table, made_up in (
            (sample.listed, (1, 1, 0)),
            (sample.wrong, (0, 1, 0)),
            (sample.missed, (0, 0, 1)),
        )
    )
    # The other regions are finitely many, and so stray from the true rates in their turn.
    weights = rng.gamma(weights * (all_regions - size + 1e-9) / size) + 1e-3 * weights
    weights[0] = np.r_[np.ones(size), np.full(3, 1e-9)]
    wrong = listed * (weights @ wrong_in) / (weights @ listed_in).clip(1e-12)
    # Objects go missing where the model suspects some, and as many again where it does not.
    risks = (suspected + 1 / all_regions) / 2
    risks_in = np.r_[risks, np.full(3, 1 / all_regions)][:, None]
    missed = max(1 - risks.sum(), 0) * (weights @ missed_in) / (weights @ risks_in)
    return wrong, missed


def _made_up_sizes(sample: Tally) -> np.ndarray:
    """How many objects a made-up region holds: of each class, and then in total.

    A rare class may lie in a few clumps, none of which is in the sample. So each class gets the
    largest clump in which any was missed, after Fay and Feuer's intervals for rare events (1997).
    """
    by_class = sample.missed[:, :-1]
    return np.r_[np.full(by_class.shape[1], by_class.max()), sample.objects[:, -1].mean()].clip(1)


def _with_total(table: np.ndarray) -> np.ndarray:
    return np.c_[table, table.sum(axis=1)]


def _share(good: np.ndarray, bad: np.ndarray) -> np.ndarray:
    return np.divide(good, good + bad, out=np.ones(len(good)), where=good + bad > 0)


def _interval(draws: np.ndarray) -> Interval:
    draws = draws.round(_DECIMALS)
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method='nearest')
    return Interval(*map(float, (min(low, draws[0]), draws[0], max(high, draws[0]))))
