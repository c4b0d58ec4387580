"""Convert the dense scenes of LVIS v1, for classes that COCO60 lacks.

The set is at https://www.lvisdataset.org/dataset. This takes the 13 classes with the most pairs of
boxes on one training image, and keeps the images that are dense in them and exhaustively boxed.
LVIS's own scoring ignores detections of a class that was never checked on an image, but ours counts
them as false. Some validation images are in COCO's training set, so pre-training may have seen them
with other classes.
"""

import sys
from pathlib import Path

import dense
import numpy as np
from common import locate, parser_for, require_classes, write_dataset

from mmcompletr.annotations import Annotations
from mmcompletr.cli.main import exit_status

URL = 'https://www.lvisdataset.org/dataset'
DENSE_CLASSES = 13
# Under LVIS's names for them. COCO's hot dog has none; its sports ball and orange have several.
COCO60_CLASSES = """
    truck traffic_light fireplug stop_sign parking_meter bench elephant bear zebra giraffe backpack
    umbrella handbag necktie suitcase frisbee ski snowboard ball baseball basketball soccer_ball
    football_(American) softball tennis_ball volleyball kite baseball_bat baseball_glove skateboard
    surfboard tennis_racket wineglass cup fork knife spoon bowl banana apple sandwich orange_(fruit)
    mandarin_orange broccoli carrot pizza doughnut cake bed toilet laptop_computer
    mouse_(computer_equipment) remote_control computer_keyboard cellular_telephone microwave_oven
    oven toaster sink refrigerator book clock vase scissors teddy_bear hair_dryer toothbrush
"""


def main() -> None:
    parser = parser_for(__doc__, 'lvis_v1_train.json and lvis_v1_val.json', 'lvis_dense')
    parser.add_argument(
        '--coco', type=Path, metavar='DIR', help="holds COCO's train2017 and val2017 (default: SRC)"
    )
    dense.add_arguments(parser)
    args = parser.parse_args()

    names = 'lvis_v1_train.json', 'lvis_v1_val.json'
    files = [locate(args.source, [name, f'annotations/{name}'], URL) for name in names]
    folders = dense.image_folders(args.coco or args.source)
    train, test = (dense.read_boxes(file, folders, 'train2017') for file in files)
    novel = set(train.class_names) - set(COCO60_CLASSES.split())
    classes = args.classes or dense.most_crowded(exhaustive_boxes(train), novel, DENSE_CLASSES)
    require_classes(train, classes)
    train, test = (
        exhaustive_images(dense.dense_scenes(each, classes, args.min_boxes))
        for each in (train, test)
    )
    write_dataset(args.out, train, test)


def partly_boxed(labels: Annotations) -> list[set[int]]:
    """For each image, the ids of the classes of which LVIS boxed only some objects."""
    return [set(image.extra.get('not_exhaustive_category_ids', ())) for image in labels.images]


def exhaustive_boxes(labels: Annotations) -> Annotations:
    partly, boxes = partly_boxed(labels), labels.boxes
    rows = zip(boxes.image.tolist(), boxes.label.tolist(), strict=True)
    keep = [labels.categories[label].id not in partly[image] for image, label in rows]
    return labels.replace(boxes=boxes[np.array(keep, bool)])


def exhaustive_images(labels: Annotations) -> Annotations:
    ids = {category.id for category in labels.categories}
    return labels.select_images(np.array([not ids & each for each in partly_boxed(labels)], bool))


if __name__ == '__main__':
    sys.exit(exit_status(main))
