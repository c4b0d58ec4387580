"""Tiles at the working scale and their backbone features, on disk."""

import hashlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from ..completion.tiling import Tile
from ..formats.files import write_atomically

# Part of every key: raise it when the same settings would give other contents.
CACHE_VERSION = 1


class CacheEntry(NamedTuple):
    """One tile's two files. They are mapped, not read, so a crop costs only its own size."""

    pixels: Path
    features: Path

    def exists(self) -> bool:
        return all(path.exists() for path in self)

    def save(self, pixels: np.ndarray, features: np.ndarray) -> None:
        for path, array in zip(self, (pixels, features), strict=True):
            buffer = io.BytesIO()
            np.save(buffer, array)
            write_atomically(path, buffer.getvalue())

    def load_pixels(self) -> np.ndarray:
        """Height x width x BGR."""
        return np.load(self.pixels, mmap_mode='r')

    def load_features(self) -> np.ndarray:
        """Rows x columns x channels."""
        return np.load(self.features, mmap_mode='r')


class FeatureCache:
    """Entries are named by image content and settings, so a stale one is never asked for."""

    def __init__(self, settings: str, directory: str | Path | None = None) -> None:
        self.settings = settings
        self.directory = Path(directory or platformdirs.user_cache_path('mmcompletr') / 'features')

    def entry(self, image_digest: str, tile: Tile) -> CacheEntry:
        identity = repr((CACHE_VERSION, self.settings, image_digest, tile.window, tile.size))
        key = hashlib.sha256(identity.encode()).hexdigest()[:32]
        return CacheEntry(*(self.directory / f'{key}.{part}.npy' for part in CacheEntry._fields))


def file_digest(path: str | Path) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
