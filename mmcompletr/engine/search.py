"""Searching many photos: shared among processes, and kept photo by photo."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

from mmengine.dist import all_gather_object, broadcast_object_list, get_dist_info
from mmengine.runner import Runner

from ..annotations import Boxes
from ..features.photo import Photo
from ..features.tiling import Tile
from ..runs.detection_log import DetectionLog
from .access import bare_model, find_hook, training_set
from .completer import Completer, Found, required
from .crew import enlist
from .hooks.feature_cache import FeatureCacheHook

# Several processes meet after so many photos each. At every photo, all would wait for the slowest.
_PHOTOS_PER_TURN = 8


def search(
    completer: Completer,
    photos: Sequence[Photo],
    log: DetectionLog | None = None,
    known: Mapping[Tile, Boxes] | None = None,
) -> Iterator[tuple[Photo, Found]]:
    """As :meth:`Completer.stream`, in any order. All processes call this, and get all that is new.

    Args:
        log: The first process's. What it holds is not searched again, and the rest is added to it.
    """
    left = []
    for place, photo in enumerate(photos):
        if log and (kept := log.read(photo.digest, photo.index)) is not None:
            yield photo, kept
        else:
            left.append(place)
    enlist(completer, photos)
    broadcast_object_list(shared := [left])
    rank, processes = get_dist_info()
    left, turn = shared[0], _PHOTOS_PER_TURN if processes > 1 else 1

    mine = left[rank::processes]
    stream = zip(mine, completer.stream([photos[place] for place in mine], known), strict=True)
    for _ in range(math.ceil(len(left) / processes / turn)):
        done = [(place, found) for place, (_, found) in islice(stream, turn)]
        for place, found in chain.from_iterable(all_gather_object(done)):
            if log and isinstance(found, Boxes):
                log.write(photos[place].digest, found)
            yield photos[place], found
    next(stream, None)  # which lets it finish


def in_order(found: Mapping[Photo, Boxes]) -> Boxes:
    """So that neither a stop nor the number of processes decides a tie."""
    return Boxes.concatenate([found[photo] for photo in sorted(found, key=lambda p: p.index)])


def completer_of(runner: Runner) -> Completer:
    """With the model as it is at each call."""
    dataset, cache = training_set(runner), find_hook(runner, FeatureCacheHook)
    tiling, scales, store = dataset.tiling, dataset.scales, cache and cache.store
    return Completer(bare_model(runner), dataset.predict_pipeline, tiling, scales, store)


def detect_in(runner: Runner, tiles: Sequence[Tile]) -> dict[Tile, Boxes]:
    """On these of the training set's tiles. Processes share the work, and all get the result."""
    rank, processes = get_dist_info()
    shares = all_gather_object(
        [*map(required, completer_of(runner).detect(tiles[rank::processes]))]
    )
    return {tile: shares[n % processes][n // processes] for n, tile in enumerate(tiles)}


def latest_detections(runner: Runner) -> dict[Tile, Boxes]:
    """What :func:`detect` last found on each tile, unless a step has been taken since."""
    step, found = runner.message_hub.get_info('detections', (None, {}))
    return found if step == runner.iter else {}


def detect(runner: Runner, tiles: Sequence[Tile] = ()) -> Boxes:
    """By default on all tiles that training draws on. The hooks of one epoch share the result."""
    tiles, found = tiles or training_set(runner).working_tiles, latest_detections(runner)
    found = found | detect_in(runner, [tile for tile in tiles if tile not in found])
    runner.message_hub.update_info('detections', (runner.iter, found), resumed=False)
    return Boxes.concatenate([found[tile] for tile in tiles])
