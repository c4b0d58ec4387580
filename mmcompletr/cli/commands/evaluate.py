"""Score boxes against the truth, with no cap on the boxes in an image."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('found', type=Path, metavar='FOUND', help='the labels to score')
    parser.add_argument('--truth', type=Path, required=True, help='full labels of the same images')
    parser.add_argument(
        '--images', type=Path, metavar='DIR', help='for formats without image sizes'
    )


def run(args: Namespace) -> None:
    from ...apis.evaluation import evaluate

    scores = evaluate(args.found, args.truth, images=args.images)
    options.print_notes(scores.notes)
    print(f'AP {100 * scores.ap:.1f}   AP50 {100 * scores.ap50:.1f}   AP75 {100 * scores.ap75:.1f}')
    print(f'precision {scores.precision:.3f}   recall {scores.recall:.3f}   F1 {scores.f1:.3f}')
    if len(scores.ap50_by_class) > 1:
        for name, ap50 in scores.ap50_by_class.items():
            print(f'  AP50 {100 * ap50:5.1f}  {name}')
    print(f'Every box was scored, up to {scores.max_boxes:,} in one image.')
