"""Time the frozen networks in each engine, beside the limit that their operations set.

The limit is their matrix products' operations at this processor's measured speed in float32. Times
are processor seconds on one thread. With --run, all is for that run's tiles of these photos.
"""

import argparse
import copy
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from quality import print_heading, print_row
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mmcompletr.apis import Completer
from mmcompletr.features.extractor import Extractor
from mmcompletr.features.photo import Photo
from mmcompletr.features.tiling import Tile, cut
from mmcompletr.models import FrozenDINOv2, OwlViTProposer

ENGINES = 'torch:float32', 'openvino:float32', 'openvino:int8'


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least, as the first call loads and others may be disturbed."""
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=repeats))


def matrix_speed() -> float:
    """Operations a second."""
    matrix = torch.rand(1024, 1024)
    return 2 * len(matrix) ** 3 / seconds(lambda: matrix @ matrix, 20)


def in_engine(extractor: Extractor, engine: str) -> Extractor:
    extractor = copy.deepcopy(extractor)
    name, _, precision = engine.partition(':')
    extractor.wanted = name, precision or None
    return extractor


def extract(extractor: Extractor, tiles: list[np.ndarray]) -> torch.Tensor:
    """A row for each token."""
    tables = (torch.from_numpy(extractor.extract(pixels)[-1]) for pixels in tiles)
    return torch.cat([table.flatten(0, -2).float() for table in tables])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('photos', type=Path, nargs='+')
    parser.add_argument('--run', type=Path, help='by default, each photo is one tile of 448 x 336')
    parser.add_argument('--engines', nargs='+', default=ENGINES, metavar='ENGINE:PRECISION')
    args = parser.parse_args()
    torch.set_num_threads(1)

    photos, speed = [*map(Photo.of, args.photos)], matrix_speed()
    if args.run:
        completer = Completer(args.run, device='cpu').model
        extractors = completer.model.extractors
        tiles = [t for photo in photos for t in cut(photo, completer.tiling, completer.scales)]
    else:
        extractors = [
            FrozenDINOv2('facebook/dinov2-small', (8,), semantics=True),
            OwlViTProposer('google/owlvit-base-patch32'),
        ]
        tiles = [replace(Tile.whole(*photo.size, photo), size=(448, 336)) for photo in photos]
    pixels = [tile.pixels() for tile in tiles]

    print(f'Matrix products: {speed / 1e9:.0f} GFLOP/s\n')
    print_heading('Network', 'Engine', 'Seconds a photo', 'Cosine to float32, first percentile')
    for extractor in extractors:
        name = type(extractor).__name__
        # Only attention that is written out as products is counted.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            exact = extract(in_engine(extractor, 'torch:float32'), pixels)
        operations = counter.get_total_flops() / len(photos)
        print_row(name, f'limit, {operations / 1e9:.0f} GFLOP', f'{operations / speed:.2f}', '')
        for engine in args.engines:
            job = partial(extract, in_engine(extractor, engine), pixels)
            cosine = torch.cosine_similarity(job(), exact).quantile(0.01)
            print_row(name, engine, f'{seconds(job) / len(photos):.2f}', f'{cosine:.3f}')


if __name__ == '__main__':
    main()
