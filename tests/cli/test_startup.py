import subprocess
import sys
from pathlib import Path

import pytest

from mmcompletr.apis import Completer

STORED = Path(__file__).parents[1] / 'release/stored'
PROGRAM = """
import sys
from mmcompletr.cli.main import main
assert main() == 0
assert 'transformers' not in sys.modules
import transformers  # which is withheld only from MMDetection
"""


def test_a_command_needs_no_transformers_once_its_network_is_converted(tmp_path, monkeypatch):
    pytest.importorskip('openvino')
    monkeypatch.chdir(STORED)
    Completer('run')('new/0.png')
    arguments = 'predict', 'run', '--images', 'new', '--out', tmp_path / 'out'
    subprocess.run([sys.executable, '-c', PROGRAM, *arguments], check=True)
