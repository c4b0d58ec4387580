"""Tiles at the working scale and their backbone features, on disk."""

import hashlib
import io
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from ..annotations import InputError
from ..completion.tiling import Tile
from ..formats.files import write_atomically

# Part of every key: raise it when the same settings would give other contents.
CACHE_VERSION = 1
# Entries, and the leftovers of a write that was killed. No other file is ever removed.
_OUR_FILES = re.compile(r'\.?[0-9a-f]{32}\.(pixels|features)\.npy(\.\d+\.part)?')
# Checkpoints, results and the report need room too.
_SPARE_BYTES = 200e6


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

    def __init__(self, settings: str, directory: Path) -> None:
        self.settings = settings
        self.directory = directory

    def entry(self, image_digest: str, tile: Tile) -> CacheEntry:
        identity = repr((CACHE_VERSION, self.settings, image_digest, tile.window, tile.size))
        key = hashlib.sha256(identity.encode()).hexdigest()[:32]
        return CacheEntry(*(self.directory / f'{key}.{part}.npy' for part in CacheEntry._fields))

    def make_room(self, sizes: Mapping[CacheEntry, int], max_bytes: float) -> None:
        """For these entries, by removing those that were used longest ago."""
        self.directory.mkdir(parents=True, exist_ok=True)
        wanted = {path for entry in sizes for path in entry}
        files = [path for path in self.directory.iterdir() if _OUR_FILES.fullmatch(path.name)]
        room = max_bytes - sum(sizes.values())
        for path in sorted(files, key=lambda path: path.stat().st_mtime, reverse=True):
            if path in wanted:
                path.touch()
            elif (room := room - path.stat().st_size) < 0:
                path.unlink()

        needed = _SPARE_BYTES + sum(size for entry, size in sizes.items() if not entry.exists())
        if needed > (free := shutil.disk_usage(self.directory).free):
            raise InputError(
                f'This run needs {needed / 1e9:.1f} GB more in {self.directory}, where '
                f'{free / 1e9:.1f} GB are free. Make room, or give FeatureCacheHook another '
                'directory or a lower max_gb in a config.'
            )


def default_directory() -> Path:
    return platformdirs.user_cache_path('mmcompletr') / 'features'


def entry_bytes(tile: Tile, cell: int, channels: int) -> int:
    pixels = tile.size[0] * tile.size[1]
    return 3 * pixels + 2 * channels * pixels // cell**2
