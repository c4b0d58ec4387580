"""Convert VinDr-CXR, from Kaggle or PhysioNet, keeping each radiologist's boxes. Needs pydicom.

The set is at https://vindr.ai/datasets/cxr, and pydicom must be version 3 or later. Scans become
8-bit PNGs, with Kaggle's 14 classes. The test labels are PhysioNet's annotations_test.csv. Without
that file, a sixth of the training images is held out with the radiologists' majority vote as its
truth, which favours the method mv.
"""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import locate, parser_for, split_at_random, whole_number, with_classes, write_dataset
from PIL import Image as Picture

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Image, InputError
from mmcompletr.cli.main import exit_status
from mmcompletr.formats.files import put_file
from mmcompletr.formats.images import measure_image
from mmcompletr.fusion import build_aggregator

try:
    import pydicom
except ImportError:
    sys.exit('error: reading DICOM needs pydicom. Run `pip install "pydicom>=3"`.')

URL = 'https://vindr.ai/datasets/cxr'
# Kaggle's. PhysioNet has eight more.
CLASSES = (
    *('Aortic enlargement', 'Atelectasis', 'Calcification', 'Cardiomegaly', 'Consolidation'),
    *('ILD', 'Infiltration', 'Lung Opacity', 'Nodule/Mass', 'Other lesion', 'Pleural effusion'),
    *('Pleural thickening', 'Pneumothorax', 'Pulmonary fibrosis'),
)
TRAIN_SHARE = 15_000 / 18_000
TEST_LABELS = 'annotations_test.csv'


def main() -> None:
    parser = parser_for(__doc__, 'train.csv or annotations, and train/*.dicom', 'vindr_cxr')
    parser.add_argument(
        '--side',
        type=whole_number,
        default=1024,
        metavar='PIXELS',
        help='the longer side of the PNGs, or 0 for the full size (default: %(default)s)',
    )
    parser.add_argument(
        '--seed',
        type=whole_number,
        default=0,
        help=f'of the split, if SRC has no {TEST_LABELS} (default: 0)',
    )
    args = parser.parse_args()

    def read(table: Path, folder: str) -> Annotations:
        scans = locate(args.source, [folder], URL)
        return on_scans(with_classes(formats.read(table, format='csv'), CLASSES), scans, args.side)

    tables = ['train.csv', 'annotations/annotations_train.csv']
    train = read(locate(args.source, tables, URL), 'train')
    published = (args.source / TEST_LABELS, args.source / 'annotations' / TEST_LABELS)
    if table := next(filter(Path.exists, published), None):
        test = read(table, 'test')
    else:
        train, held_out = split_at_random(train, TRAIN_SHARE, args.seed)
        test = by_majority(held_out)
    write_dataset(args.out, train, test, place=render)


def by_majority(labels: Annotations) -> Annotations:
    voted = build_aggregator('mv').fuse(labels).fused
    return voted.noting(
        f"There is no {TEST_LABELS}, so the test set is the radiologists' majority vote on a "
        'sixth of the training images. That favours the method mv: to compare methods, get the '
        f'file from {URL}.'
    )


def on_scans(labels: Annotations, folder: Path, side: int) -> Annotations:
    """In the pixels of the PNGs that :func:`render` will make."""
    images, scales = [], []
    for image in labels.images:
        path = folder / f'{image.file_name}.dicom'
        with reading_dicom(path):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            full = np.array([header.Columns, header.Rows])
        size = np.ceil(full * min(side or full.max(), full.max()) / full.max())
        width, height = size.astype(int).tolist()
        name = f'{image.file_name}.png'
        images.append(replace(image, file_name=name, width=width, height=height, path=path))
        scales.append(np.tile(size / full, 2))
    xywh = labels.boxes.xywh * np.array(scales)[labels.boxes.image]
    return labels.replace(images=tuple(images), boxes=labels.boxes.replace(xywh=xywh.round(2)))


def render(image: Image, target: Path) -> None:
    """As a radiologist's screen shows it. A PNG that an interrupted run made is kept."""
    assert image.path and image.size
    if target.exists() and measure_image(target).stored_size == image.size:
        return
    with reading_dicom(image.path):
        scan = pydicom.dcmread(image.path)
        values = pydicom.pixels.apply_modality_lut(scan.pixel_array, scan)
        grey = pydicom.pixels.apply_voi_lut(values, scan).astype(np.float32)
        if scan.PhotometricInterpretation == 'MONOCHROME1':  # which stores white as 0
            grey = -grey
    grey = (grey - grey.min()) * 255 / (np.ptp(grey) or 1)
    png = io.BytesIO()
    Picture.fromarray(grey.round().astype(np.uint8)).resize(image.size).save(png, 'PNG')
    put_file(target, png.getvalue())


@contextmanager
def reading_dicom(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pydicom and its decoders share no type of error
        raise InputError(f'{path} cannot be read: {error}') from error


if __name__ == '__main__':
    sys.exit(exit_status(main))
