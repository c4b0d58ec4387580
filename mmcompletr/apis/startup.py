"""Settings for a process that is ours alone, and so may go without what we never use."""

import atexit
import gc
import os
import sys
import traceback
from importlib.abc import MetaPathFinder
from typing import Any

# OpenMMLab imports these if they are there, for models and optimisers that no config of ours has.
_OPTIONAL = 'transformers', 'sklearn'
_OPENMMLAB = 'mmdet.', 'mmengine.'
# Imports make a million objects that all stay, which by default are searched hundreds of times.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Withholder(MetaPathFinder):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> None:
        if fullname in _OPTIONAL:
            stack = traceback.walk_stack(sys._getframe(1))
            modules = (frame.f_globals.get('__name__', '') for frame, _ in stack)
            if next(m for m in modules if 'importlib' not in m).startswith(_OPENMMLAB):
                raise ModuleNotFoundError(fullname, name=fullname)


def prepare_process(own_config: bool) -> None:
    """A user's ``own_config`` may name any module, so it gets all of MMDetection."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the system frees them faster
    # torch reads this on import. Without it, an operator that MPS lacks is an error.
    os.environ.setdefault('PYTORCH_ENABLE_MPS_FALLBACK', '1')
    if not own_config:
        sys.meta_path.insert(0, _Withholder())
