"""Find the objects that the drawn boxes leave out."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from .. import options
from ..summary import print_completion


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labels(parser, images_required=True)
    parser.add_argument('--out', type=Path, required=True, metavar='DIR', help='for the results')
    parser.add_argument('--seed', type=int, metavar='N', help='for training (default: 0)')
    parser.add_argument(
        '--threshold',
        type=float,
        metavar='X',
        help='accept boxes from this score (default: estimate it for each class)',
    )
    parser.add_argument('--config', type=Path, metavar='FILE', help='instead of the default preset')
    options.add_device(parser)
    options.add_launcher(parser)
    parser.add_argument(
        '--coverage',
        choices=('auto', 'partial', 'full'),
        help='whether several annotators were asked for some objects or for all (default: auto)',
    )
    options.add_review(parser)
    options.add_to(parser)
    options.add_outlines(parser)
    options.add_pictures(parser)
    options.add_val(parser)
    parser.add_argument(
        '--only-train',
        action=BooleanOptionalAction,
        default=True,
        help='leave validation and test images out of training and completion (the default)',
    )


def run(args: Namespace) -> None:
    from ...apis.completion import complete
    from ...apis.launching import launched

    with launched(args.launcher, args.device) as device:
        completion = complete(
            args.labels,
            args.images,
            args.out,
            seed=args.seed,
            threshold=args.threshold,
            config=args.config,
            device=device,
            coverage=args.coverage,
            review=args.review,
            format=args.format,
            to=args.to,
            val=args.val,
            only_train=args.only_train,
            outlines=args.outlines,
            pixel_size=args.pixel_size,
            pictures=args.pictures,
            **options.choices(args),
        )
    print_completion(completion, args.out, args.images)
