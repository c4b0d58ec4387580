"""Complete ever more copies of a set's photos at the smallest settings, each from an empty cache.

Every size has the same drawn boxes, on the first copies.
"""

import argparse
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from quality import print_heading, print_row
from runs import complete

from mmcompletr import formats
from mmcompletr.annotations import Annotations
from mmcompletr.apis.configs import config_path
from mmcompletr.formats.loading import load_labels

SMALLEST = f"""_base_ = {str(config_path('completr/default'))!r}
model = dict(proposer=None)
train_dataloader = dict(dataset=dict(metainfo=dict(scale=0.2)))
"""


def copies(labels: Annotations, count: int, folder: Path) -> Annotations:
    """Each has other bytes after its picture, so that no two share cached features."""
    folder.mkdir(parents=True)
    images = []
    for index, image in enumerate(islice(cycle(labels.images), count)):
        assert image.path
        name = f'{index}{image.path.suffix}'
        (folder / name).write_bytes(image.path.read_bytes() + name.encode())
        images.append(replace(image, id=index + 1, file_name=name, path=None))
    return labels.replace(images=tuple(images), boxes=labels.boxes[labels.boxes.image < count])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('labels', type=Path, help='partial labels, beside images/')
    parser.add_argument('out', type=Path, help='an empty folder')
    parser.add_argument('--photos', type=int, nargs='+', default=[1_000, 2_000, 10_000])
    parser.add_argument('--config', type=Path, help='instead of the smallest settings')
    args = parser.parse_args()

    labels = load_labels(args.labels, args.labels.with_name('images'))
    args.out.mkdir(parents=True, exist_ok=True)
    if not (config := args.config):
        (config := args.out / 'smallest.py').write_text(SMALLEST)
    print_heading('Photos', 'Processor seconds', 'For each further photo', 'GB', 'Cache, GB')
    photos_before, seconds_before = 0, 0.0
    for photos in args.photos:
        root = args.out / str(photos)
        formats.write(copies(labels, photos, root / 'images'), drawn := root / 'drawn.json')
        cache = root / 'cache'
        cost = complete(drawn, root / 'images', root / 'run', '--config', config, cache=cache)
        each = (cost.processor_seconds - seconds_before) / (photos - photos_before)
        cached = sum(path.stat().st_size for path in cache.rglob('*.npy')) / 1e9
        spent = f'{cost.processor_seconds:.0f}', f'{each:.3f}', f'{cost.gigabytes:.2f}'
        print_row(f'{photos:,}', *spent, f'{cached:.2f}')
        photos_before, seconds_before = photos, cost.processor_seconds


if __name__ == '__main__':
    main()
