"""Time `complete` from an empty cache beside its plain backbone, and `predict` beside OWL-ViT.

Every figure is for a whole process on all cores, but that of the plain backbone, which counts only
its forward passes. Run it on an idle machine.
"""

import argparse
import time
from pathlib import Path

from quality import Quality, print_heading, print_row
from runs import MMCOMPLETR, Cost, command, complete, measure

from mmcompletr.formats.loading import load_labels

BACKBONE, SIDE = 'facebook/dinov2-small', 784


def plain_backbone_seconds(images: list[Path]) -> float:
    """DINOv2-S as it is published: twelve layers, whole images, float32."""
    import torch
    from transformers import Dinov2Model

    from mmcompletr.formats.images import load_image

    network, seconds = Dinov2Model.from_pretrained(BACKBONE), 0.0
    for path in images:
        pixels = torch.from_numpy(load_image(path)).permute(2, 0, 1)[None] / 255
        pixels = torch.nn.functional.interpolate(pixels, SIDE, mode='bilinear')
        started = time.perf_counter()
        with torch.inference_mode():
            network(pixels)
        seconds += time.perf_counter() - started
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'labels', type=Path, help='partial labels, beside images/ and train_full.json'
    )
    parser.add_argument('out', type=Path, help='an empty folder')
    args = parser.parse_args()
    images, run, cache = args.labels.with_name('images'), args.out / 'run', args.out / 'cache'
    paths = [image.path for image in load_labels(args.labels, images).images if image.path]
    (listed := args.out / 'images').mkdir(parents=True)
    for path in paths:
        (listed / path.name).symlink_to(path.resolve())

    def report(job: str, cost: Cost) -> None:
        print_row(job, f'{cost.seconds:.0f}', f'{cost.gigabytes:.1f}')

    print_heading(f'On {len(paths)} images', 'Seconds', 'GB')
    report('complete, from an empty cache', complete(args.labels, images, run, cache=cache))
    quality = Quality.of(run, args.labels.with_name('train_full.json'))
    report(
        'complete, new threshold',
        complete(args.labels, images, run, '--threshold', 0.5, cache=cache),
    )
    report(
        'predict',
        measure((*MMCOMPLETR, 'predict', run, '--images', listed, '--out', args.out / 'new')),
    )
    report('OWL-ViT', measure(command('owl-vit', args.labels, images, args.out / 'owl-vit')))
    print_row(f'DINOv2-S alone, {SIDE} px, float32', f'{plain_backbone_seconds(paths):.0f}', '-')
    print(f'\nThe first run: {quality}')


if __name__ == '__main__':
    main()
