"""How long a run is going to take."""

import math

from mmengine.runner import Runner

from ..annotations.problems import counted
from .access import training_set

# Measured with the default preset on one Xeon core. The trained layers are so small that more
# cores gain little.
_SECONDS_PER_STEP, _SECONDS_PER_MEGAPIXEL = 0.15, 0.35


def forecast(runner: Runner, extraction_seconds: float) -> str:
    """``extraction_seconds`` are what the frozen models still need, at their pace so far."""
    dataset = training_set(runner)
    megapixels = sum(math.prod(tile.size) for tile in dataset.working_tiles) / 1e6
    detection = (runner.max_epochs - runner.epoch) * megapixels * _SECONDS_PER_MEGAPIXEL
    training = (runner.max_iters - runner.iter) * _SECONDS_PER_STEP
    minutes = math.ceil((extraction_seconds + detection / runner.world_size + training) / 60)
    tiles = counted(len(dataset.all_tiles), 'tile')
    return f'Working on {tiles}. This should take about {counted(minutes, "minute")}.'
