"""One of test_distributed.py's processes: it runs the scripts of tools/, and says what it did."""

import faulthandler
import pickle
import runpy
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

from mmengine.config import Config
from mmengine.dist import barrier, get_rank
from mmengine.runner import Runner

from mmcompletr.apis import completion
from mmcompletr.cli.main import main
from mmcompletr.engine import BDCHook, completer
from mmcompletr.engine.access import bare_model, find_hook, training_set
from mmcompletr.features.store import Entry


def run_tool(name, *arguments):
    tool = runpy.run_path(str(Path(__file__).parents[2] / 'tools' / name))
    with patch.object(sys, 'argv', [name, *arguments, '--device', 'cpu', '--launcher', 'pytorch']):
        tool['main']()
    barrier()


def run_command(*arguments):
    """Returns the photos that it left to this process."""
    with spy(completer.Completer, 'stream') as stream, suppress(SystemExit):
        main([*arguments, '--images', 'images', '--device', 'cpu', '--launcher', 'pytorch'])
    return [photo.index for photo in stream.call_args.args[1]]


def spy(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


if __name__ == '__main__':
    faulthandler.dump_traceback_later(500, exit=True)  # says where a process hangs
    # A runner prints its config many times, and laying that out takes longer than this training.
    Config.fromfile = partial(Config.fromfile, format_python_code=False)
    commands = [
        run_command('complete', 'drawn.json', '--config', 'brief.py', '--out', 'run'),
        run_command('predict', 'run', '--out', 'new'),
    ]
    with spy(Runner, 'train') as train, spy(Entry, 'save') as save:
        run_tool('train.py', 'config.py')
    with spy(completer, 'in_image') as detect, spy(completion, 'write_completion') as write:
        run_tool('complete.py', 'config.py', 'work/epoch_2.pth', '--out', 'two')

    (runner,) = train.call_args.args
    record = dict(
        posteriors=find_hook(runner, BDCHook).posteriors.to_dict(),
        found=training_set(runner).store.found.boxes.xywh,
        model={name: value.numpy() for name, value in bare_model(runner).state_dict().items()},
        extracted=[call.args[0] for call in save.call_args_list if 'features' in call.args[0]],
        detected=[call.args[1] for call in detect.call_args_list],
        commands=commands,
        writes=write.call_count,
    )
    Path(f'rank{get_rank()}.pickle').write_bytes(pickle.dumps(record))
