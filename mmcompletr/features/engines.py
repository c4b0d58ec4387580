"""What runs a frozen network, and in which precision."""

from __future__ import annotations

import contextlib
import gc
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import platformdirs
import torch
from torch import Tensor, nn

from ..annotations import InputError

Network = Callable[[Tensor], tuple[Tensor, ...]]

PRECISIONS = {
    'openvino': ('float32', 'bfloat16', 'int8'),
    'torch': ('float32', 'bfloat16', 'float16'),
}
# With int8 weights, this many activations share a scale. More are faster, and less exact.
_QUANTIZATION_GROUP = 32


class Engine(NamedTuple):
    name: str
    precision: str

    @classmethod
    def for_device(
        cls, device: torch.device, name: str | None = None, precision: str | None = None
    ) -> Engine:
        """The fastest there, as far as ``name`` and ``precision`` leave the choice open."""
        can_convert = device.type == 'cpu' and find_spec('openvino')
        name = name or ('openvino' if can_convert else 'torch')
        if name == 'openvino' and not can_convert:
            raise InputError("The engine 'openvino' needs that package, and runs only on a CPU.")
        fastest = next(p for p in _native(device) if p in PRECISIONS.get(name, (p,)))
        if (precision := precision or fastest) not in PRECISIONS.get(name, ()):
            raise InputError(f'There is no engine {name!r} in {precision}. There are {PRECISIONS}.')
        return cls(name, precision)


def _native(device: torch.device) -> list[str]:
    """The precisions that the device has instructions for, the fastest first."""
    if device.type != 'cpu':
        return ['float16' if device.type == 'cuda' else 'float32']
    # An older torch does not tell.
    features: dict[str, object] = getattr(torch.cpu, 'get_capabilities', dict)()
    needs = dict(bfloat16=('avx512_bf16', 'amx_bf16'), int8=('avx512_vnni', 'avx_vnni'))
    return [*(name for name in needs if any(map(features.get, needs[name]))), 'float32']


def autocast(device: torch.device, precision: str | None = None) -> torch.autocast:
    """By default in the fastest precision that torch has there."""
    precision = Engine.for_device(device, 'torch', precision).precision
    if precision == 'float32':
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, getattr(torch, precision))


def on_torch(module: nn.Module, device: torch.device, precision: str) -> Network:
    module.to(device)

    @torch.no_grad()
    def run(images: Tensor) -> tuple[Tensor, ...]:
        with autocast(device, precision):
            return tuple(output.float() for output in module(images))

    return run


def on_openvino(
    build: Callable[[], nn.Module],
    example: tuple[int, ...],
    dynamic: bool,
    precision: str,
    key: str,
) -> Network:
    """The module is built and converted only if the user's cache has nothing under ``key``."""
    core, version = _core(), _openvino().__version__.partition('-')[0]
    file = platformdirs.user_cache_path('mmcompletr') / 'networks' / f'{key}-{version}' / 'net.xml'
    try:
        model = core.read_model(file)
    except RuntimeError:  # it is missing or damaged
        model = _converted(build(), example, dynamic)
        if precision == 'int8':
            _quantize_weights(model)
        with contextlib.suppress(OSError, RuntimeError):  # a read-only home only costs time
            _save(model, file)
            model = core.read_model(file)
        gc.collect()  # torch's copy of the weights
    settings = dict(
        INFERENCE_PRECISION_HINT='bf16' if precision == 'bfloat16' else 'f32',
        DYNAMIC_QUANTIZATION_GROUP_SIZE=_QUANTIZATION_GROUP if precision == 'int8' else 0,
        INFERENCE_NUM_THREADS=torch.get_num_threads(),
        ENABLE_CPU_PINNING=False,  # or all processes of a machine would pick the same cores
    )
    request, turn = core.compile_model(model, 'CPU', settings).create_infer_request(), Lock()

    def run(images: Tensor) -> tuple[Tensor, ...]:
        with turn:  # one call has all cores
            outputs = request.infer(images.float().contiguous().numpy())
        return tuple(map(torch.from_numpy, outputs.to_tuple()))

    return run


def _openvino() -> ModuleType:
    os.environ['OPENVINO_TELEMETRY_OPTOUT'] = '1'  # importing it would send a usage event
    import openvino

    return openvino


@cache
def _core() -> Any:
    """One for good. Freeing several leaves a thread a dead signal stack, and Ctrl-C crashes it."""
    return _openvino().Core()


def _converted(module: nn.Module, example: tuple[int, ...], dynamic: bool) -> Any:
    shape = [-1, example[1], -1, -1] if dynamic else list(example)
    with warnings.catch_warnings(), torch.no_grad(), torch.autocast('cpu', enabled=False):
        warnings.simplefilter('ignore')  # tracing warns of each check on a shape
        # OpenVINO would trace it too, and then run it twice more to check the trace.
        traced = torch.jit.trace(module, images := torch.zeros(example), check_trace=False)
        return _openvino().convert_model(traced, example_input=images, input=shape)


def _quantize_weights(model: Any) -> None:
    """Store each linear layer's rows in 8 bits, in the form that the CPU plugin multiplies in."""
    ops = _openvino().opset13
    for node in model.get_ordered_ops():
        if node.get_type_name() != 'MatMul' or not node.get_transpose_b():
            continue
        if (source := node.input_value(1).get_node()).get_type_name() != 'Constant':
            continue
        weights = source.get_data()
        low = weights.min(axis=-1, keepdims=True).clip(max=0)
        step = ((weights.max(axis=-1, keepdims=True).clip(min=0) - low) / 255).clip(min=1e-12)
        zero = np.rint(-low / step)
        levels, zeros = (
            ops.convert(ops.constant(table.astype(np.uint8)), 'f32')
            for table in (np.rint(weights / step + zero).clip(0, 255), zero)
        )
        restored = ops.multiply(ops.subtract(levels, zeros), ops.constant(step))
        node.input(1).replace_source_output(restored.output(0))


def _save(model: Any, file: Path) -> None:
    """Its folder appears whole or not at all."""
    file.parents[1].mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parents[1]) as scratch:
        draft = Path(scratch, 'draft', file.name)
        draft.parent.mkdir()
        _openvino().save_model(model, draft, compress_to_fp16=False)
        shutil.rmtree(file.parent, ignore_errors=True)
        draft.parent.rename(file.parent)
