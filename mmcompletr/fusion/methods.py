"""The aggregators by name."""

from collections.abc import Mapping
from typing import cast

from ..annotations import InputError
from .baselines import MajorityVote, NoAggregation, WeightedBoxesFusion
from .bdc import BDC
from .consensus import Aggregator, Coverage
from .paper import PaperBDC


def build_aggregator(
    method: str = 'bdc', coverage: str = 'auto', weights: Mapping[str, float] | None = None
) -> Aggregator:
    """The aggregator for 'bdc', 'bdc-paper', 'mv', 'wbf' or 'none'.

    Args:
        coverage: For 'bdc': whether people were asked for every object ('full') or only for some
            ('partial'). 'auto' goes by how much their boxes overlap.
        weights: For 'wbf': each annotator's weight, by name.
    """
    aggregators = {
        'bdc': BDC(cast(Coverage, coverage)),
        'bdc-paper': PaperBDC(),
        'mv': MajorityVote(),
        'wbf': WeightedBoxesFusion(weights or {}),
        'none': NoAggregation(),
    }
    if method not in aggregators:
        raise InputError(f'Unknown method {method!r}: choose from {", ".join(aggregators)}.')
    if coverage not in ('auto', 'partial', 'full'):
        raise InputError(f'Unknown coverage {coverage!r}: choose from auto, partial, full.')
    if coverage != 'auto' and method != 'bdc':
        raise InputError(f"Only the method 'bdc' takes a coverage; {method!r} would ignore it.")
    if weights and method != 'wbf':
        raise InputError(f"Only the method 'wbf' takes weights; {method!r} would ignore them.")
    return aggregators[method]
