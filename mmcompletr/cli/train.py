"""Train a model from a config."""

import sys

from .main import exit_status
from .tools import config_from, config_parser


def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument('--amp', action='store_true', help='train in mixed precision')
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='CHECKPOINT',
        help='continue from this checkpoint, or from the latest in the work directory',
    )
    args = parser.parse_args()
    cfg = config_from(args)

    from ..engine.checkpoints import resume_latest
    from ..engine.runner import build_runner

    if args.resume == 'auto':
        resume_latest(cfg)
    elif args.resume:
        cfg.resume, cfg.load_from = True, str(args.resume)
    build_runner(cfg, args.device, args.amp).train()


if __name__ == '__main__':
    sys.exit(exit_status(main))
