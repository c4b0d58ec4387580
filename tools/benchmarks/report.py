"""Time writing a report of generated photos, writing it again, and opening it in Chromium.

Usage: python tools/benchmarks/report.py SCRATCH_DIR [--images N] [--size WIDTH HEIGHT]
"""

import argparse
import io
import shutil
import time
from pathlib import Path

import numpy as np
import PIL.Image
import skimage.data
from playwright.sync_api import sync_playwright

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.labeling.result import Completion
from mmcompletr.labeling.thresholds import Thresholds
from mmcompletr.web import write_report

DRAWN_PER_IMAGE, FOUND_PER_IMAGE, BOX_SIDE = 2, 200, 50


def generate(folder: Path, count: int, width: int, height: int) -> tuple[Annotations, Boxes]:
    """Tiles of one sharp photo. A trailing number makes each file's content its own."""
    tile, content = skimage.data.astronaut(), io.BytesIO()
    tiles = np.tile(tile, (height // len(tile) + 1, width // len(tile) + 1, 1))
    PIL.Image.fromarray(tiles[:height, :width]).save(content, 'JPEG', quality=92)
    folder.mkdir(parents=True, exist_ok=True)
    images = []
    for i in range(count):
        (path := folder / f'{i}.jpg').write_bytes(content.getvalue() + b'%d' % i)
        images.append(Image(i, path.name, width, height, path=path))
    rng = np.random.default_rng(0)

    def boxes(each: int, origin: Origin) -> Boxes:
        corners = rng.uniform(0, (width - BOX_SIDE, height - BOX_SIDE), (count * each, 2))
        xywh = np.c_[corners, np.full(corners.shape, BOX_SIDE)]
        score = 1 if origin == Origin.DRAWN else rng.beta(0.7, 3, len(xywh))
        return Boxes.of(xywh, image=np.arange(count).repeat(each), score=score, origin=origin)

    given = Annotations(tuple(images), (Category(1, 'a'),), boxes(DRAWN_PER_IMAGE, Origin.DRAWN))
    return given, boxes(FOUND_PER_IMAGE, Origin.COMPLETED)


def time_page(report: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which('chromium')).new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector('.counts .kept')
        opened = time.perf_counter()
        page.fill('#threshold', '0.3')
        print(f'open {opened - start:.2f} s, move the slider {time.perf_counter() - opened:.2f} s')


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob('*')) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('scratch', type=Path, help='a new folder for the generated files')
    parser.add_argument('--images', type=int, default=5000)
    parser.add_argument('--size', type=int, nargs=2, default=(640, 480))
    args = parser.parse_args()
    photos, out = args.scratch.resolve() / 'photos', args.scratch.resolve() / 'out'
    given, found = generate(photos, args.images, *args.size)
    for title, threshold in ('write', 0.5), ('write with a new threshold', 0.4):
        wall, cpu = time.perf_counter(), time.process_time()
        report = write_report(
            out, completion=Completion(given, found, Thresholds.fixed(threshold, 1))
        )
        print(f'{title} {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s CPU')
    print(f'photos {megabytes(photos):.0f} MB, report {megabytes(out):.0f} MB')
    time_page(report)


if __name__ == '__main__':
    main()
