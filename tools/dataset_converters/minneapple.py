"""Convert MinneApple's masks to boxes, split 60/40 as in the CompleTR paper."""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image as Picture
from scipy.ndimage import find_objects

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError
from mmcompletr.cli.main import exit_status
from mmcompletr.formats.files import write_folder

SOURCE = 'https://github.com/nicolaihaeni/MinneApple'
# The paper trains on 403 of the 670 labelled images, but does not say on which.
TRAIN_SHARE = 403 / 670


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'source', type=Path, metavar='SRC', help='holds train/images and train/masks'
    )
    parser.add_argument(
        '--out', type=Path, default='data/minneapple', help='(default: %(default)s)'
    )
    parser.add_argument('--seed', type=int, default=0, help='of the split (default: 0)')
    args = parser.parse_args()

    paths = find_images(args.source)
    labels = read_masks(paths)
    ranks = np.random.default_rng(args.seed).permutation(len(paths))
    train = ranks < round(TRAIN_SHARE * len(paths))
    write_folder(args.out / 'images', {path.name: path for path in paths})
    for name, chosen in (('train', train), ('test', ~train)):
        split, path = labels.select_images(chosen), args.out / f'{name}.json'
        formats.write(split, path)
        print(f'{len(split.images)} images and {len(split.boxes):,} apples: {path}')


def find_images(source: Path) -> list[Path]:
    for root in (source, source / 'detection'):
        if paths := sorted((root / 'train' / 'images').glob('[!.]*.png')):
            return paths
    raise InputError(
        f"{source} has no train/images/*.png. Unpack MinneApple's detection archive there; "
        f'the download is linked from {SOURCE}.'
    )


def read_masks(paths: list[Path]) -> Annotations:
    images, boxes = [], []
    for index, path in enumerate(paths):
        mask_path = path.parents[1] / 'masks' / path.name
        with Picture.open(mask_path) as picture:
            mask = np.asarray(picture)
        if mask.ndim != 2:
            raise InputError(f'{mask_path} is in colour, but a mask has one number for each apple.')
        images.append(Image(index + 1, path.name, mask.shape[1], mask.shape[0]))
        boxes.append(Boxes.of(boxes_of(mask), image=index))
    return Annotations(tuple(images), (Category(1, 'apple'),), Boxes.concatenate(boxes))


def boxes_of(mask: np.ndarray) -> list[tuple[int, int, int, int]]:
    """By MinneApple's own rule: from first pixel to last, so that a sliver has no box."""
    boxes = [
        (x.start, y.start, x.stop - 1 - x.start, y.stop - 1 - y.start)
        for y, x in filter(None, find_objects(mask.astype(int)))
    ]
    return [box for box in boxes if box[2] and box[3]]


if __name__ == '__main__':
    sys.exit(exit_status(main))
