"""Train a model from a config."""

import sys

from mmcompletr.cli.main import exit_status
from mmcompletr.cli.train import main

if __name__ == '__main__':
    sys.exit(exit_status(main))
