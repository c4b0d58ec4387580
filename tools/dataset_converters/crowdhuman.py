"""Convert CrowdHuman. Its validation set is the test set, whose own labels are not public.

The set is at https://www.crowdhuman.org. Boxes are cut at the edge of the image, and masks and
ignored people become crowd regions.
"""

import json
import sys
from pathlib import Path

import numpy as np
from common import locate, parser_for, write_dataset

from mmcompletr.annotations import Annotations, InputError
from mmcompletr.annotations.checks import check_boxes
from mmcompletr.annotations.geometry import to_xywh
from mmcompletr.annotations.problems import counted, raise_errors
from mmcompletr.cli.main import exit_status
from mmcompletr.formats.files import read_text
from mmcompletr.formats.image_folder import ImageFolder
from mmcompletr.formats.reading import Reading
from mmcompletr.formats.values import expect, flag, number, text

URL = 'https://www.crowdhuman.org'


def main() -> None:
    parser = parser_for(__doc__, 'Images and annotation_{train,val}.odgt', 'crowdhuman')
    parser.add_argument(
        '--box',
        choices=('fbox', 'vbox'),
        default='fbox',
        help='around the full body (the default), or around what is visible of it',
    )
    args = parser.parse_args()

    parts = [
        (locate(args.source, [f'annotation_{name}.odgt'], URL), locate(args.source, folders, URL))
        for name, folders in (('train', ['Images']), ('val', ['Images_val', 'Images']))
    ]
    train, test = (clipped(read_odgt(file, folder, args.box)) for file, folder in parts)
    write_dataset(args.out, train, test)


def read_odgt(path: Path, images: Path, kind: str) -> Annotations:
    reading = Reading(path, ImageFolder(images))
    reading.declare_class('person')
    for position, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip():
            with reading.at(f'line {position}'):
                read_line(reading, line, kind)
    # Before the images have their sizes, as a box outside them is no fault here.
    raise_errors([*reading.problems, *check_boxes(reading.labels(), reading.box_places)])
    reading.locate_images()
    raise_errors(reading.problems)
    return reading.labels()


def read_line(reading: Reading, line: str, kind: str) -> None:
    try:
        entry = expect(json.loads(line), dict, 'the line')
    except json.JSONDecodeError as error:
        raise InputError(f'not valid JSON ({error.msg})') from error
    image = reading.add_labelled_image(f'{text(entry.get("ID"), "ID")}.jpg')
    for box in expect(entry.get('gtboxes'), list, 'gtboxes'):
        xywh = [number(v, kind) for v in expect(expect(box, dict, 'a box').get(kind), list, kind)]
        if len(xywh) != 4:
            raise InputError(f'{kind} must hold 4 numbers (found {len(xywh)})')
        ignore = flag(expect(box.get('extra', {}), dict, 'extra').get('ignore'), 'ignore')
        reading.add_box(image, 'person', xywh, {'iscrowd': ignore or box.get('tag') == 'mask'})


def clipped(labels: Annotations) -> Annotations:
    """A full body may reach past the edge of the image, where no detector here puts a box."""
    sizes = np.reshape([image.size for image in labels.images], (-1, 2))
    corners = labels.boxes.xyxy.clip(0, np.tile(sizes[labels.boxes.image], 2))
    boxes = labels.boxes.replace(xywh=to_xywh(corners))
    inside = boxes.xywh[:, 2:].min(axis=1) > 0
    cut = (corners != labels.boxes.xyxy).any(axis=1) & inside
    return labels.replace(boxes=boxes[inside]).noting(
        f'{labels.sources[0]}: cut {counted(cut.sum(), "box")} at the edge of the image, and left '
        f'out {(~inside).sum():,} with no area inside it.'
    )


if __name__ == '__main__':
    sys.exit(exit_status(main))
