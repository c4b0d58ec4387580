"""Convert the densest images of Boxes on Bees, as many as in the CompleTR paper.

The set is at https://lila.science/datasets/boxes-on-bees-and-pollen. The split is random, so
neighbouring frames of one video may land on both sides.
"""

import sys

import numpy as np
from common import (
    locate,
    objects_by_image,
    parser_for,
    require_classes,
    split_at_random,
    whole_number,
    with_classes,
    write_dataset,
)

from mmcompletr import formats
from mmcompletr.cli.main import exit_status

URL = 'https://lila.science/datasets/boxes-on-bees-and-pollen'
# The paper takes this many of the 4,993 images, but does not say which.
TRAIN_IMAGES, TEST_IMAGES = 1064, 262


def main() -> None:
    parser = parser_for(__doc__, 'ML-Data, with an XML file beside each image', 'bees')
    parser.add_argument(
        '--classes', nargs='+', default=['bee'], metavar='NAME', help='(default: bee, not pollen)'
    )
    parser.add_argument(
        '--densest',
        type=whole_number,
        default=TRAIN_IMAGES + TEST_IMAGES,
        metavar='N',
        help='keep the N images with the most boxes (default: %(default)s)',
    )
    parser.add_argument('--seed', type=whole_number, default=0, help='of the split (default: 0)')
    args = parser.parse_args()

    flat = any(args.source.glob('*.xml'))
    folder = args.source if flat else locate(args.source, ['ML-Data'], URL)
    labels = formats.read(folder, folder, 'voc')
    require_classes(labels, args.classes)
    labels = with_classes(labels, args.classes)
    counts = objects_by_image(labels)
    ranks = np.argsort(-counts, kind='stable').argsort()
    labels = labels.select_images((ranks < args.densest) & (counts > 0))
    share = TRAIN_IMAGES / (TRAIN_IMAGES + TEST_IMAGES)
    write_dataset(args.out, *split_at_random(labels, share, args.seed))


if __name__ == '__main__':
    sys.exit(exit_status(main))
