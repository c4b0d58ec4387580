"""Run a workflow's stages, from pre-training to a tested detector. Run it again to resume."""

import sys

from mmengine.dist import is_main_process

from mmcompletr.cli.main import exit_status
from mmcompletr.cli.tools import config_from, config_parser


def main() -> None:
    args = config_parser(__doc__).parse_args()
    cfg = config_from(args)

    from mmcompletr.apis.workflow import Workflow

    stages = Workflow(cfg, args.device).run()
    for stage in stages if is_main_process() else ():
        print(f'{stage.name:17} {"reused" if stage.reused else "done":6} {stage.output}')
        for name, value in stage.scores.items():
            print(f'  {name}: {value:.3f}')


if __name__ == '__main__':
    sys.exit(exit_status(main))
