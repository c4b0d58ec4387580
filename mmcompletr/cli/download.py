"""Download pretrained models into the Hugging Face cache, for use without a connection."""

import sys
from argparse import ArgumentParser

from ..features.pretrained import PINS, model_folder
from .main import exit_status


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        'models', nargs='*', default=PINS, metavar='MODEL', help=f'(default: {", ".join(PINS)})'
    )
    for name in parser.parse_args().models:
        print(model_folder(name))


if __name__ == '__main__':
    sys.exit(exit_status(main))
