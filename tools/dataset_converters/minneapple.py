"""Convert MinneApple's masks to boxes, split 60/40 as in the CompleTR paper.

The set is at https://github.com/nicolaihaeni/MinneApple. The paper does not list its split, so this
one is random.
"""

import sys
from pathlib import Path

import numpy as np
from common import parser_for, split_at_random, whole_number, write_dataset
from PIL import Image as Picture
from scipy.ndimage import find_objects

from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError
from mmcompletr.cli.main import exit_status

URL = 'https://github.com/nicolaihaeni/MinneApple'
# The paper trains on 403 of the 670 labelled images, but does not say on which.
TRAIN_SHARE = 403 / 670


def main() -> None:
    parser = parser_for(__doc__, 'train/images and train/masks', 'minneapple')
    parser.add_argument('--seed', type=whole_number, default=0, help='of the split (default: 0)')
    args = parser.parse_args()

    labels = read_masks(find_images(args.source))
    write_dataset(args.out, *split_at_random(labels, TRAIN_SHARE, args.seed))


def find_images(source: Path) -> list[Path]:
    for root in (source, source / 'detection'):
        if paths := sorted((root / 'train' / 'images').glob('[!.]*.png')):
            return paths
    raise InputError(
        f"{source} has no train/images/*.png. Unpack MinneApple's detection archive there; "
        f'the download is linked from {URL}.'
    )


def read_masks(paths: list[Path]) -> Annotations:
    images, boxes = [], []
    for index, path in enumerate(paths):
        mask_path = path.parents[1] / 'masks' / path.name
        with Picture.open(mask_path) as picture:
            mask = np.asarray(picture)
        if mask.ndim != 2:
            raise InputError(f'{mask_path} is in colour, but a mask has one number for each apple.')
        images.append(Image(index + 1, path.name, mask.shape[1], mask.shape[0], path=path))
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
