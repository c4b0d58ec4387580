"""A module that takes the place of ``mmcv._ext``, which pip does not build.

It has to exist before ``mmdet.models`` is imported, in every process, so importing this package
installs it. It therefore imports no torch until an operator is called.
"""

import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .errors import needs_compiled_build

EXTENSION = 'mmcv._ext'


class StandIn(ModuleType):
    """Claims every operator, because mmcv checks for all of them on import."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith('__'):
            raise AttributeError(name)

        def operator(*args: Any, **kwargs: Any) -> Any:
            from . import portable

            if name not in portable.__all__:
                raise needs_compiled_build(name)
            return getattr(portable, name)(*args, **kwargs)

        return operator


class _Importer(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname == EXTENSION else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def install_stand_in() -> None:
    # Last in line, so that a compiled extension is found first and used untouched.
    sys.meta_path.append(_Importer())
