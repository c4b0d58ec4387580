"""What Windows and Apple Silicon do differently, simulated."""

import builtins
import gc
import io
import os
import platform
import shutil
from pathlib import Path

import pytest

from mmcompletr import formats
from mmcompletr.formats.shell import shell_line
from tests.runs.folders import COMPLETE, run
from tests.shapes import write_scenes


def test_names_outside_the_code_page(finished, monkeypatch, capsys):
    def open_in_cp1252(file, mode='r', buffering=-1, encoding=None, *args, **kwargs):
        if 'b' not in mode and encoding in (None, 'locale'):
            encoding = 'cp1252'
        return plain_open(file, mode, buffering, encoding, *args, **kwargs)

    plain_open, labels = open, Path('labels.json')
    labels.write_text(labels.read_text().replace('disc', '圆盘'), 'utf-8')
    monkeypatch.setattr(builtins, 'open', open_in_cp1252)
    monkeypatch.setattr(io, 'open', open_in_cp1252)
    assert run(f'{COMPLETE} --out 结果 --to voc') == 0
    assert run('predict 结果 --images new --out 新的 --to yolo') == 0
    assert 'Logging error' not in capsys.readouterr().err
    (log,) = Path('结果').rglob('*.log')
    assert '结果' in log.read_text('utf-8')


@pytest.mark.parametrize('options', ['', '--seed 1'], ids=['reused', 'trained'])
def test_no_file_of_a_run_stays_open(finished, monkeypatch, options):
    """Windows would refuse to move or delete its folder."""

    def open_files():
        streams = (each for each in gc.get_objects() if type(each) is io.FileIO)
        names = (str(stream.name) for stream in streams if not stream.closed)
        return [name for name in names if name.startswith(str(finished.resolve()))]

    def rename(path, target, plain_rename=Path.rename):
        assert not (path.resolve().is_relative_to(finished.resolve()) and open_files())
        return plain_rename(path, target)

    monkeypatch.setattr(Path, 'rename', rename)
    assert run(f'{COMPLETE} {options}') == 0
    assert not open_files()


def test_resuming_keeps_off_the_device_that_mmengine_would_pick(finished, monkeypatch):
    monkeypatch.setattr('mmengine.runner.runner.get_device', lambda: 'mps')
    (finished / 'training/epoch_2.pth').unlink()
    shutil.rmtree(finished / 'findings')
    assert run(f'{COMPLETE} --device cpu') == 0
    assert (finished / 'training/epoch_2.pth').exists()


@pytest.mark.parametrize(
    ('system', 'words', 'line'),
    [
        ('Linux', ['/a b/python', "it's"], """'/a b/python' 'it'"'"'s'"""),
        ('Windows', [r'C:\py\python.exe', '-m', 'a.b'], r'C:\py\python.exe -m a.b'),
        ('Windows', [r'C:\A B\py.exe', '$x;(y)'], r"& 'C:\A B\py.exe' '$x;(y)'"),
        ('Windows', ['py', "it's \u2019"], "py 'it''s \u2019\u2019'"),
    ],
)
def test_a_printed_command_is_quoted_for_the_shell(monkeypatch, system, words, line):
    monkeypatch.setattr(platform, 'system', lambda: system)
    assert shell_line(*words) == line


def test_the_yolo_exports_command_is_quoted_for_powershell(monkeypatch, tmp_path):
    monkeypatch.setattr(platform, 'system', lambda: 'Windows')
    monkeypatch.chdir(tmp_path)
    *_, note = formats.write(write_scenes(tmp_path / 'images', 1), Path("it's"), 'yolo')
    assert note.endswith(f"'data=it''s{os.sep}data.yaml'")
