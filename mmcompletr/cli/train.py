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

    from ..engine.checkpoints import latest_checkpoint
    from ..engine.runner import build_runner

    if checkpoint := latest_checkpoint(cfg.work_dir) if args.resume == 'auto' else args.resume:
        cfg.resume, cfg.load_from = True, str(checkpoint)
    build_runner(cfg, args.device, args.amp).train()


if __name__ == '__main__':
    sys.exit(exit_status(main))
