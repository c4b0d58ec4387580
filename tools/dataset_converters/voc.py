"""Convert Pascal VOC 2007: trainval to train on, and test.

The set is at http://host.robots.ox.ac.uk/pascal/VOC/voc2007. Boxes are shifted to count from 0, and
difficult objects become crowd regions. The configs compute AP as COCO does, at 101 levels of recall
instead of VOC's 11.
"""

import sys
from pathlib import Path

import numpy as np
from common import locate, parser_for, with_classes, write_dataset

from mmcompletr import formats
from mmcompletr.annotations import Annotations, InputError
from mmcompletr.annotations.problems import counted
from mmcompletr.cli.main import exit_status
from mmcompletr.formats.files import read_text

URL = 'http://host.robots.ox.ac.uk/pascal/VOC/voc2007'
CLASSES = (
    *('aeroplane', 'bicycle', 'bird', 'boat', 'bottle', 'bus', 'car', 'cat', 'chair', 'cow'),
    *('diningtable', 'dog', 'horse', 'motorbike', 'person', 'pottedplant', 'sheep', 'sofa'),
    *('train', 'tvmonitor'),
)


def main() -> None:
    parser = parser_for(__doc__, 'VOCdevkit/VOC2007, from the trainval and test archives', 'voc')
    args = parser.parse_args()

    def part(name: str) -> Path:
        return locate(args.source, [f'VOCdevkit/VOC2007/{name}', f'VOC2007/{name}', name], URL)

    lists = [part(f'ImageSets/Main/{name}.txt') for name in ('trainval', 'test')]
    labels = formats.read(part('Annotations'), part('JPEGImages'), 'voc')
    labels = as_the_devkit_means(with_classes(labels, CLASSES))
    write_dataset(args.out, *(listed_in(file, labels) for file in lists))


def as_the_devkit_means(labels: Annotations) -> Annotations:
    """It counts pixels from 1 and includes both ends, and it scores no difficult object."""
    boxes = labels.boxes
    difficult = [(extra or {}).get('attributes', {}).get('difficult') for extra in boxes.extra]
    xywh = boxes.xywh + np.array([-1, -1, 1, 1])
    return labels.replace(boxes=boxes.replace(xywh=xywh, crowd=np.array(difficult, bool)))


def listed_in(file: Path, labels: Annotations) -> Annotations:
    listed = set(read_text(file).split())
    stems = [Path(image.file_name).stem for image in labels.images]
    if missing := sorted(listed - (set(stems) & {source.stem for source in labels.sources})):
        raise InputError(
            f'{file} lists {counted(len(missing), "image")} that the set lacks, or lacks the '
            f'labels of, such as {missing[0]}.'
        )
    return labels.select_images(np.array([stem in listed for stem in stems]))


if __name__ == '__main__':
    sys.exit(exit_status(main))
