"""Make one of the small sets that the default model is pre-trained on, from any full labels.

It keeps the photos with the most objects. Variety among the sets matters more than their size.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import objects_by_image, parser_for, whole_number, with_classes

from mmcompletr import formats
from mmcompletr.cli.main import exit_status
from mmcompletr.engine.pretraining.habits import draw
from mmcompletr.formats.loading import load_labels


def main() -> None:
    parser = parser_for(__doc__, 'labels in any format', None)
    parser.add_argument('--images', type=Path, required=True)
    parser.add_argument('--photos', type=whole_number, default=16, help='(default: 16)')
    args = parser.parse_args()
    out = args.out or Path('data', args.source.stem)

    labels = load_labels(args.source, args.images)
    ranks = np.argsort(np.argsort(-objects_by_image(labels), kind='stable'))
    labels = labels.select_images(ranks < args.photos)
    labels = with_classes(labels, [labels.class_names[n] for n in np.unique(labels.boxes.label)])
    images = [replace(i, file_name=Path(i.file_name).name, split=None) for i in labels.images]
    labels = labels.replace(images=tuple(images), boxes=labels.boxes.bare)

    (out / 'images').mkdir(parents=True, exist_ok=True)
    for image in images:
        shutil.copyfile(image.path, out / 'images' / image.file_name)
    formats.write(labels, out / 'train_full.json')
    count = min(100, len(labels.boxes) // 2)
    _, drawn = draw(labels.boxes, 'easy', count, np.random.default_rng(0))
    formats.write(labels.replace(boxes=drawn), out / 'drawn_easy_seed0.json')


if __name__ == '__main__':
    sys.exit(exit_status(main))
