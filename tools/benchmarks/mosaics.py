"""Join a set's images, all of one size, into mosaics of 6 x 4, and complete those."""

import argparse
from pathlib import Path

import numpy as np
from boltons.iterutils import chunked
from PIL import Image as Picture
from quality import Quality
from runs import complete

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Image
from mmcompletr.formats.loading import load_labels

COLUMNS, ROWS = 6, 4


def corner(index: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Where each image lies in its mosaic."""
    return np.c_[index % COLUMNS, index // COLUMNS % ROWS] * size


def write_mosaics(labels: Annotations, size: tuple[int, int], folder: Path) -> tuple[Image, ...]:
    folder.mkdir(parents=True, exist_ok=True)
    mosaics = []
    for number, images in enumerate(chunked(labels.images, COLUMNS * ROWS)):
        mosaic = Picture.new('RGB', (COLUMNS * size[0], ROWS * size[1]))
        for image, place in zip(images, corner(np.arange(len(images)), size).tolist(), strict=True):
            mosaic.paste(Picture.open(image.path), tuple(place))
        mosaic.save(folder / f'{number}.png', compress_level=1)
        mosaics.append(Image(number + 1, f'{number}.png', *mosaic.size))
    return tuple(mosaics)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'labels', type=Path, help='partial labels, beside images/ and train_full.json'
    )
    parser.add_argument('out', type=Path, help='an empty folder')
    args = parser.parse_args()

    folder = args.labels.parent
    drawn, truth = (
        load_labels(f, folder / 'images') for f in (args.labels, folder / 'train_full.json')
    )
    (size,) = {image.size for image in truth.images}
    assert size and [i.path for i in drawn.images] == [i.path for i in truth.images]
    mosaics = write_mosaics(truth, size, args.out / 'images')
    for name, labels in (('drawn', drawn), ('truth', truth)):
        boxes = labels.boxes
        xywh = boxes.xywh + np.pad(corner(boxes.image, size), ((0, 0), (0, 2)))
        joined = boxes.replace(xywh=xywh, image=boxes.image // (COLUMNS * ROWS))
        formats.write(Annotations(mosaics, labels.categories, joined), args.out / f'{name}.json')
    cost = complete(args.out / 'drawn.json', args.out / 'images', args.out / 'run')
    print(
        f'{len(mosaics)} mosaics  {Quality.of(args.out / "run", args.out / "truth.json")}  {cost}'
    )


if __name__ == '__main__':
    main()
