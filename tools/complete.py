"""Complete a config's training set with a trained model."""

import sys
from pathlib import Path

from mmengine.dist import is_main_process

from mmcompletr.apis.completion import complete_from_checkpoint
from mmcompletr.cli import options
from mmcompletr.cli.main import exit_status
from mmcompletr.cli.summary import print_completion
from mmcompletr.cli.tools import config_from, config_parser


def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument('checkpoint', help='written by tools/train.py')
    parser.add_argument('--out', type=Path, help='for the results (default: the work directory)')
    parser.add_argument('--threshold', type=float, help="instead of the checkpoint's thresholds")
    options.add_to(parser)
    args = parser.parse_args()
    cfg = config_from(args)
    out = args.out or Path(cfg.work_dir)
    completion = complete_from_checkpoint(
        cfg, args.checkpoint, out, threshold=args.threshold, device=args.device, to=args.to
    )
    if is_main_process():
        print_completion(completion, out)


if __name__ == '__main__':
    sys.exit(exit_status(main))
