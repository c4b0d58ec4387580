"""Complete a set, and one with ten times its images and drawn boxes, each from an empty cache."""

import argparse
from dataclasses import replace
from pathlib import Path

from PIL import Image as Picture
from runs import complete

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Image
from mmcompletr.formats.loading import load_labels


def repeat(labels: Annotations, times: int, folder: Path) -> Annotations:
    """Each copy of an image is compressed differently, so that no two share cached features."""
    folder.mkdir(parents=True)
    images: list[Image] = []
    boxes = []
    for copy in range(times):
        boxes.append(labels.boxes.replace(image=labels.boxes.image + len(images)))
        for image in labels.images:
            name = f'{len(images)}.jpg'
            Picture.open(str(image.path)).convert('RGB').save(folder / name, quality=95 - copy)
            images.append(replace(image, id=len(images) + 1, file_name=name, path=None))
    return labels.replace(images=tuple(images), boxes=Boxes.concatenate(boxes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('labels', type=Path, help='partial labels, beside images/')
    parser.add_argument('out', type=Path, help='an empty folder')
    args = parser.parse_args()

    labels, costs = load_labels(args.labels, args.labels.with_name('images')), []
    for times in (1, 10):
        root = args.out / f'times{times}'
        formats.write(repeat(labels, times, root / 'images'), drawn := root / 'drawn.json')
        costs.append(complete(drawn, root / 'images', root / 'run', cache=root / 'cache'))
        print(f'{times * len(labels.images):,} images: {costs[-1]}', flush=True)
    seconds, memory = (many / few for few, many in zip(*costs, strict=True))
    print(f'{seconds:.1f} times the time, {memory:.2f} times the memory')


if __name__ == '__main__':
    main()
