"""What the frozen models make of tiles, on disk."""

import hashlib
import io
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from ..annotations import InputError
from ..features.tiling import Tile
from ..formats.files import write_atomically

# Part of every key: raise it when the same settings would give other contents.
CACHE_VERSION = 2
# Entries, and the leftovers of a write that was killed. No other file is ever removed.
_OUR_FILES = re.compile(r'\.?(?P<key>[0-9a-f]{32})\.[a-z]+\.npy(\.\d+\.part)?')
# Checkpoints, results and the report need room too.
_HEADROOM_BYTES = 200e6


@dataclass(frozen=True)
class CacheEntry:
    """One tile's arrays, a file each. They are mapped, so a crop costs only its own size."""

    directory: Path
    key: str
    parts: tuple[str, ...]

    def path(self, part: str) -> Path:
        return self.directory / f'{self.key}.{part}.npy'

    def exists(self) -> bool:
        """A file that was cut short counts as missing, and so is made again."""
        try:
            for part in self.parts:
                self.load(part)
        except (FileNotFoundError, EOFError, ValueError):
            return False
        return True

    def save(self, *arrays: np.ndarray) -> None:
        for part, array in zip(self.parts, arrays, strict=True):
            np.save(buffer := io.BytesIO(), array)
            write_atomically(self.path(part), buffer.getvalue())

    def load(self, part: str) -> np.ndarray:
        return np.asarray(np.load(self.path(part), mmap_mode='r'))


class FeatureCache:
    """Entries are named by image content and settings, so a stale one is never asked for.

    Several runs may share it. Each lists the entries that it uses in a file which it keeps locked
    for as long as this object lives, and the others leave those entries alone.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._lease = FileLock(directory / f'{uuid.uuid4().hex}.lock', thread_local=False)

    def entry(
        self, settings: str, parts: Iterable[str], image_digest: str, tile: Tile
    ) -> CacheEntry:
        identity = repr((CACHE_VERSION, settings, image_digest, tile.window, tile.size))
        key = hashlib.sha256(identity.encode()).hexdigest()[:32]
        return CacheEntry(self.directory, key, tuple(parts))

    def reserve(self, entries: Iterable[CacheEntry]) -> None:
        """Keep other runs from removing these, instead of those that were reserved before."""
        self.directory.mkdir(parents=True, exist_ok=True)
        with FileLock(self.directory / '.lock'):
            self._lease.acquire()
            listing = Path(self._lease.lock_file).with_suffix('.used')
            write_atomically(listing, ' '.join(entry.key for entry in entries).encode())

    def make_room(self, sizes: Mapping[CacheEntry, int], max_bytes: float) -> None:
        """For these entries, by removing those that were used longest ago."""
        self.reserve(sizes)
        wanted, room = {entry.key for entry in sizes}, max_bytes - sum(sizes.values())
        with FileLock(self.directory / '.lock'):
            in_use = set(self._reserved_keys())
            named = ((path, _OUR_FILES.fullmatch(path.name)) for path in self.directory.iterdir())
            keys = {path: match['key'] for path, match in named if match}
            for path in (path for path, key in keys.items() if key in wanted):
                path.touch()
            idle = [path for path, key in keys.items() if key not in in_use]
            for path in sorted(idle, key=lambda path: path.stat().st_mtime, reverse=True):
                if (room := room - path.stat().st_size) < 0:
                    path.unlink()

        needed = _HEADROOM_BYTES + sum(size for entry, size in sizes.items() if not entry.exists())
        if needed > (free := shutil.disk_usage(self.directory).free):
            raise InputError(
                f'This run needs {needed / 1e9:.1f} GB more in {self.directory}, where '
                f'{free / 1e9:.1f} GB are free. Make room, or give FeatureCacheHook another '
                'directory or a lower max_gb in a config.'
            )

    def _reserved_keys(self) -> Iterator[str]:
        """The system frees the lock of a run that has ended, however it ended."""
        for listing in self.directory.glob(f'{"[0-9a-f]" * 32}.used'):
            lock = listing.with_suffix('.lock')
            try:
                with FileLock(lock, timeout=0):
                    listing.unlink()
                lock.unlink(missing_ok=True)
            except Timeout:
                yield from listing.read_text().split()


def default_directory() -> Path:
    return platformdirs.user_cache_path('mmcompletr') / 'features'
