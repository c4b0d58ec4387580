"""A frozen network, and what it makes of a tile."""

import hashlib
import json
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from boltons.cacheutils import LRU
from torch import Tensor, nn

from ..annotations import InputError
from .engines import Engine, Network, on_openvino, on_torch
from .pretrained import model_folder, model_identity

# Shared by all models of a process, so that loading or copying a model costs no second network.
_networks: dict[tuple, Network] = LRU(max_size=4)
_loading = threading.Lock()


class Extractor(nn.Module):
    """Its weights are loaded on first use, and are no part of a checkpoint.

    A subclass says how to ``build`` the network, and how to ``extract`` arrays from pixels with it.

    Args:
        pretrained: A model's name on the Hugging Face Hub, or a local folder.
        engine: 'openvino' or 'torch'. By default OpenVINO on a CPU, where it is installed.
        precision: 'float32', 'bfloat16', OpenVINO's 'int8' or torch's 'float16'. By default the
            fastest that the processor has instructions for.

    Attributes:
        parts: The names of the arrays that ``extract`` returns.
        dynamic: Whether a trace at ``example`` holds for any batch, height and width. If not, the
            network is converted once for each shape that it is run on.
    """

    parts: tuple[str, ...]
    dynamic = True
    _place: Tensor

    def __init__(
        self, pretrained: str, engine: str | None = None, precision: str | None = None
    ) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.wanted = engine, precision
        self.register_buffer('_place', torch.empty(0), persistent=False)

    @property
    def example(self) -> tuple[int, ...]:
        """A shape of input to trace the network at."""
        return 2, 3, 64, 96

    def build(self) -> nn.Module:
        """The network, from a batch of images to a tuple of tensors."""
        raise NotImplementedError

    def options(self) -> tuple:
        """What :meth:`build` depends on, besides the weights."""
        return ()

    def extract(self, pixels: np.ndarray) -> Sequence[np.ndarray]:
        """From height x width x RGB in bytes to one array for each of ``parts``."""
        raise NotImplementedError

    def nbytes(self, width: int, height: int) -> int:
        """About how much :meth:`extract` returns. It only plans the cache."""
        return 8 * width * height

    def settings(self, device: torch.device) -> str:
        """Everything besides the pixels that the arrays depend on."""
        return self._identity(device)

    @property
    def device(self) -> torch.device:
        return self._place.device

    @property
    def engine(self) -> Engine:
        return Engine.for_device(self.device, *self.wanted)

    @cached_property
    def config(self) -> dict:
        """The model's ``config.json``, read without transformers."""
        try:
            return json.loads((model_folder(self.pretrained) / 'config.json').read_bytes())
        except (OSError, ValueError) as error:
            raise self._cannot_load(error) from error

    def load(self, kind: str, **options: Any) -> Any:
        """The weights in the class of transformers that ``kind`` names."""
        import transformers  # slow to import, and needless once the network is converted

        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        try:
            network = getattr(transformers, kind).from_pretrained(
                model_folder(self.pretrained), use_safetensors=True, **options
            )
        except (OSError, ValueError) as error:
            raise self._cannot_load(error) from error
        return network.float().eval()

    def run(self, images: Tensor) -> tuple[Tensor, ...]:
        """The network's outputs for a batch, in float32. Any thread may call this."""
        return self.prepare(tuple(images.shape))(images.to(self.device))

    def prepare(self, shape: tuple[int, ...] | None = None) -> Network:
        """Load the network now, if it is not loaded yet."""
        engine, device = self.engine, self.device
        example = self.example if self.dynamic or engine.name == 'torch' else shape or self.example
        key = self._identity(device), example, device
        with _loading:
            if key not in _networks and engine.name == 'torch':
                _networks[key] = on_torch(self.build().eval(), device, engine.precision)
            elif key not in _networks:
                name = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
                _networks[key] = on_openvino(
                    lambda: self.build().eval(), example, self.dynamic, engine.precision, name
                )
            return _networks[key]

    def _identity(self, device: torch.device) -> str:
        engine = Engine.for_device(device, *self.wanted)
        return repr((type(self).__name__, self._weights, self.options(), engine))

    @cached_property
    def _weights(self) -> str:
        return model_identity(self.pretrained)

    def _cannot_load(self, cause: Exception) -> InputError:
        return InputError(
            f'Cannot load {self.pretrained!r}. Without a connection to huggingface.co, copy the '
            f'model to a folder and name it as `pretrained` of {type(self).__name__} in a config. '
            f'The cause: {cause}'
        )


class _Pixels(Extractor):
    """The tile itself in MMDetection's BGR. Cached, it spares training the decoding of photos."""

    parts = ('pixels',)

    def extract(self, pixels: np.ndarray) -> Sequence[np.ndarray]:
        return [np.ascontiguousarray(pixels[..., ::-1])]

    def nbytes(self, width: int, height: int) -> int:
        return 3 * width * height

    def settings(self, device: torch.device) -> str:
        return 'pixels'


PIXELS = _Pixels('')
