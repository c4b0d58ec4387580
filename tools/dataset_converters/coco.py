"""Convert COCO 2017, or the CompleTR paper's COCO60 or COCOdense.

The set is at https://cocodataset.org. COCO60 leaves out every image that shows one of VOC's 20
classes. COCOdense takes the 6 of those classes with the most pairs of boxes on one training image,
and keeps the images that are dense in them. The paper does not list its own choice.
"""

import sys
from pathlib import Path

import dense
import numpy as np
from common import locate, parser_for, require_classes, with_classes, write_dataset

from mmcompletr.annotations import Annotations, InputError
from mmcompletr.cli.main import exit_status

DENSE_CLASSES = 6
# Under COCO's names for them.
VOC_CLASSES = (
    *('airplane', 'bicycle', 'bird', 'boat', 'bottle', 'bus', 'car', 'cat', 'chair', 'cow'),
    *('dining table', 'dog', 'horse', 'motorcycle', 'person', 'potted plant', 'sheep', 'couch'),
    *('train', 'tv'),
)


def main() -> None:
    parser = parser_for(__doc__, 'annotations, train2017 and val2017', None)
    parser.add_argument(
        '--subset',
        choices=('coco', 'coco60', 'coco_dense'),
        default='coco',
        help='(default: %(default)s)',
    )
    dense.add_arguments(parser)
    args = parser.parse_args()
    if args.subset != 'coco_dense' and (args.classes or args.min_boxes is not None):
        raise InputError('--classes and --min-boxes are for --subset coco_dense.')

    files = {
        name: locate(args.source, [f'annotations/instances_{name}.json'], dense.COCO_URL)
        for name in ('train2017', 'val2017')
    }
    folders = dense.image_folders(args.source)
    train, test = (dense.read_boxes(file, folders, name) for name, file in files.items())
    if args.subset == 'coco60':
        train, test = map(without_voc, (train, test))
    elif args.subset == 'coco_dense':
        classes = args.classes or dense.most_crowded(train, VOC_CLASSES, DENSE_CLASSES)
        require_classes(train, classes)
        train, test = (dense.dense_scenes(each, classes, args.min_boxes) for each in (train, test))
    write_dataset(args.out or Path('data', args.subset), train, test)


def without_voc(labels: Annotations) -> Annotations:
    """Without every image that shows one of VOC's classes, be it only in a crowd."""
    shown = np.isin(labels.class_names, VOC_CLASSES)[labels.boxes.label]
    keep = ~np.isin(np.arange(len(labels.images)), labels.boxes.image[shown])
    others = [name for name in labels.class_names if name not in VOC_CLASSES]
    return with_classes(labels.select_images(keep), others)


if __name__ == '__main__':
    sys.exit(exit_status(main))
