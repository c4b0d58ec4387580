"""Make a simulated crowd's labels from clean ones."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...annotations import InputError
from ...annotations.problems import counted
from .. import options

SKILLS = ('expert', 'average', 'weak', 'random')


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labels(parser)
    parser.add_argument('--out', type=Path, required=True, metavar='FILE', help='COCO to write')
    parser.add_argument(
        '--setting',
        choices=('full', 'voc-mix', 'coco-mix'),
        help="one of the BDC paper's crowds (default: full, which is 10 average annotators)",
    )
    for skill in SKILLS:
        parser.add_argument(
            f'--{skill}', type=int, metavar='N', help=f'instead of a setting: N {skill} annotators'
        )
    parser.add_argument(
        '--share',
        type=float,
        default=1.0,
        help='of the objects on an image, how many each is asked for (default: 1)',
    )
    parser.add_argument(
        '--image-share',
        type=float,
        help="of the images, how many each is shown (default: 1, or the setting's)",
    )
    parser.add_argument('--seed', type=int, default=0, metavar='N', help='(default: 0)')


def run(args: Namespace) -> None:
    from ...apis.fusion import simulate
    from ...fusion.simulation import SETTINGS, Team

    teams = [Team(skill, size) for skill in SKILLS if (size := getattr(args, skill)) is not None]
    if teams and args.setting:
        raise InputError('Give either --setting or numbers of annotators.')
    teams = teams or list(SETTINGS[args.setting or 'full'])
    if args.image_share is not None:
        teams = [Team(team.skill, team.size, args.image_share) for team in teams]
    crowd = simulate(
        args.labels,
        args.out,
        teams=teams,
        share=args.share,
        seed=args.seed,
        images=args.images,
        format=args.format,
        **options.choices(args),
    )
    options.print_notes(crowd.notes)
    annotators = counted(len(crowd.annotators), 'simulated annotator')
    print(f'{annotators} drew {counted(len(crowd.boxes), "box")}: {args.out}')
