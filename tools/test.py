"""Score a trained model on a config's test set."""

import sys
from pathlib import Path

from mmcompletr.annotations import InputError
from mmcompletr.apis.work_folders import fit_to_checkpoint
from mmcompletr.cli.main import exit_status
from mmcompletr.cli.tools import config_from, config_parser


def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument('checkpoint', help='written by tools/train.py')
    args = parser.parse_args()
    cfg = config_from(args)
    if not (cfg.get('test_dataloader') or {}).get('dataset', {}).get('ann_file'):
        raise InputError(f'{args.config} names no test set: give it a test_dataloader.')

    from mmcompletr.engine.checkpoints import as_data
    from mmcompletr.engine.runner import build_runner

    if (path := Path(args.checkpoint)).is_file():  # and no URL
        fit_to_checkpoint(cfg, path)
    cfg.load_from, cfg.resume = as_data(args.checkpoint), False
    build_runner(cfg, args.device).test()


if __name__ == '__main__':
    sys.exit(exit_status(main))
