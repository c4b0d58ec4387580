"""What the scripts in tools/ share: MMDetection's usual flags."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mmengine.config import Config, DictAction

from ..apis.configs import load_config
from .options import add_device, add_launcher


def config_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument('config', type=Path, help='a config file')
    parser.add_argument('--work-dir', help='for logs and checkpoints (default: work_dirs/CONFIG)')
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        metavar='KEY=VALUE',
        help="override the config's settings, such as train_cfg.max_epochs=2",
    )
    add_device(parser)
    add_launcher(parser)
    parser.add_argument('--local-rank', '--local_rank', default='0', help='set by the launcher')
    return parser


def config_from(args: Namespace) -> Config:
    os.environ.setdefault('LOCAL_RANK', args.local_rank)
    cfg = load_config(args.config, args.cfg_options)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get('work_dir') or f'work_dirs/{args.config.stem}'
    return cfg
