"""Time the frozen networks in each engine, beside the limit that their operations set.

An engine's limit is those operations at its speed in one large matrix product. Times are processor
seconds on one thread. With --run, all is for that run's tiles of these photos.
"""

import argparse
import copy
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from quality import print_heading, print_row
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mmcompletr.apis import Completer
from mmcompletr.features.engines import on_openvino, on_torch
from mmcompletr.features.extractor import Extractor
from mmcompletr.features.photo import Photo
from mmcompletr.features.tiling import Tile, cut
from mmcompletr.models import FrozenDINOv2, OwlViTProposer

ENGINES = 'torch:float32', 'openvino:float32', 'openvino:int8', 'openvino:bfloat16'
ROWS, WIDTH = 2048, 1024


class Product(torch.nn.Linear):
    def forward(self, rows: Any) -> Any:
        return (super().forward(rows),)


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least, as the first call loads and others may be disturbed."""
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=repeats))


def matrix_speed(engine: str) -> float:
    """Operations a second."""
    name, precision = engine.split(':')
    product, rows = Product(WIDTH, WIDTH), torch.rand(1, ROWS, WIDTH)
    if name == 'torch':
        run = on_torch(product, rows.device, precision)
    else:
        run = on_openvino(lambda: product, rows.shape, False, precision, f'product-{precision}')
    return 2 * ROWS * WIDTH**2 / seconds(lambda: run(rows), 20)


def in_engine(extractor: Extractor, engine: str) -> Extractor:
    extractor = copy.deepcopy(extractor)
    name, precision = engine.split(':')
    extractor.wanted = name, precision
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

    photos = [*map(Photo.of, args.photos)]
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

    speeds = {engine: matrix_speed(engine) for engine in args.engines}
    print_heading('Network', 'GFLOP', 'Engine', 'GFLOP/s', 'Limit', 'Seconds a photo', 'Cosine')
    for extractor in extractors:
        name = type(extractor).__name__
        # Only attention that is written out as products is counted.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            exact = extract(in_engine(extractor, 'torch:float32'), pixels)
        operations = counter.get_total_flops() / len(photos)
        for engine, speed in speeds.items():
            job = partial(extract, in_engine(extractor, engine), pixels)
            cosine = torch.cosine_similarity(job(), exact).quantile(0.01)
            print_row(
                *(name, f'{operations / 1e9:.0f}', engine, f'{speed / 1e9:.0f}'),
                *(f'{operations / speed:.2f}', f'{seconds(job) / len(photos):.2f}'),
                f'{cosine:.3f}',
            )


if __name__ == '__main__':
    main()
