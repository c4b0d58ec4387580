"""Leave out one part of the default preset at a time. Features come from the user's cache.

Each set is a folder in DATA with images/, train_full.json and drawn_easy_seed0.json. A decoder that
is absent or not pre-trained gives no probabilities, so judge those rows by AP and the best F1.
"""

import argparse
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from folds import held_out, inheriting, pretrained
from quality import HEADINGS, Quality, print_heading, print_row
from runs import complete

DRAWN = 'drawn_easy_seed0.json'


def from_the_drawn_boxes(name: str, data: Path, out: Path) -> dict:
    """A decoder that learns to find some drawn boxes from the others, and sees nothing else."""
    if not (folder := out / 'drawn' / name).exists():
        folder.mkdir(parents=True)
        (folder / 'images').symlink_to(data.resolve() / name / 'images')
        for copy in (DRAWN, 'train_full.json'):
            shutil.copyfile(data / name / DRAWN, folder / copy)
    episodes = [dict(habit='random', count=50)] * 4
    more = dict(episodes=episodes, length=24 * 150)
    return pretrained([name], folder.parent, out / f'only-{name}', 'PatchDecoder', **more)


# What each changes in a model whose decoder has not seen the set.
WITHOUT: dict[str, Callable[[str, Path, Path], dict]] = {
    'nothing': lambda *_: {},
    'decoder': lambda *_: dict(decoder=dict(type='WithoutDecoder')),
    'pre-training': lambda *where: dict(decoder=from_the_drawn_boxes(*where)),
    'patches': lambda *where: dict(decoder=held_out(*where, 'WithoutPatches')),
    'soft-sampling': lambda *_: dict(query_generator=dict(loss_cls=dict(a=1))),
    'proposer': lambda *_: dict(proposer=None),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('out', type=Path, metavar='OUT', help='a folder for the runs')
    parser.add_argument('--sets', nargs='+', default=['aquarium', 'pills', 'nuclei'])
    parser.add_argument('--parts', nargs='+', choices=WITHOUT, default=list(WITHOUT))
    args = parser.parse_args()

    paths = [str(Path(__file__).resolve().parent), os.environ.get('PYTHONPATH')]
    os.environ['PYTHONPATH'] = os.pathsep.join(filter(None, paths))
    print_heading('Set', 'Without', *HEADINGS)
    for name in args.sets:
        folder, where = args.data / name, (name, args.data, args.out / 'decoders')
        for part in args.parts:
            run, model = args.out / f'{name}-without-{part}', dict(decoder=held_out(*where))
            settings = dict(model=model | WITHOUT[part](*where))
            config = inheriting('completr/default', run.with_suffix('.py'), settings)
            complete(folder / DRAWN, folder / 'images', run, '--config', config)
            print_row(name, part, *Quality.of(run, folder / 'train_full.json').cells)


if __name__ == '__main__':
    main()
