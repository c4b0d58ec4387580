"""How long a run is going to take."""

import math
import time
import timeit
from collections.abc import Iterable

from mmengine.runner import Runner

from ..annotations.problems import counted
from ..features.tiling import Tile
from .access import is_calibrated, training_set

# The first two also load the networks, and do not count. Tiles come in pairs, from two threads.
TIMED_TILES, _WARM_UP = 6, 2
# The default preset's own layers are so small that they keep pace with Python, and more cores gain
# little. So their costs are in runs of this line, which is timed here: processors differ threefold.
_YARDSTICK = '[str(number) for number in range(10_000)]'
_PER_STEP, _PER_TILE, _PER_MEGAPIXEL = 130, 130, 230


class Pace:
    """How long the frozen networks need for some tiles, going by those that are done."""

    def __init__(self, tiles: Iterable[Tile]) -> None:
        self._left = _megapixels(tiles)
        self._marks = [(time.perf_counter(), self._left)]

    def record(self, tile: Tile) -> int:
        """Returns how many are now done."""
        self._left -= _megapixels([tile])
        self._marks.append((time.perf_counter(), self._left))
        return len(self._marks) - 1

    @property
    def seconds_left(self) -> float:
        start, left_then = self._marks[_WARM_UP if len(self._marks) > _WARM_UP + 1 else 0]
        now, left = self._marks[-1]
        return max(left, 0) * (now - start) / (left_then - left)


def forecast(runner: Runner, extraction_seconds: float) -> str:
    """``extraction_seconds`` are what the frozen networks still need."""
    dataset = training_set(runner)
    # A model that needs thresholds also ends each earlier epoch with a pass over the working tiles.
    rounds = 0 if is_calibrated(runner) else runner.max_epochs - runner.epoch - 1
    passes = dataset.all_tiles + rounds * dataset.working_tiles
    detection = len(passes) * _PER_TILE + _megapixels(passes) * _PER_MEGAPIXEL
    work = (runner.max_iters - runner.iter) * _PER_STEP + detection / runner.world_size
    seconds_each = min(timeit.repeat(_YARDSTICK, number=1, repeat=20))
    tiles = counted(len(dataset.all_tiles), 'tile')
    duration = _in_words(extraction_seconds + work * seconds_each)
    return f'Working on {tiles}. This should take about {duration}.'


def _in_words(seconds: float) -> str:
    """Rounding is off by a sixth at most, from half a minute on."""
    if seconds < 175:
        return counted(10 * max(round(seconds / 10), 1), 'second')
    if seconds < 3 * 3600:
        return counted(round(seconds / 60), 'minute')
    return counted(round(seconds / 3600), 'hour')


def _megapixels(tiles: Iterable[Tile]) -> float:
    return sum(math.prod(tile.size) for tile in tiles) / 1e6
