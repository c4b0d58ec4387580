"""The way to what the frozen networks make of tiles, and its cache on disk."""

import contextlib
import hashlib
import io
import re
import shutil
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from ..annotations import InputError
from ..formats.files import put_file
from .extractor import Extractor
from .tiling import Tile

Arrays = dict[str, np.ndarray]

# Part of every key: raise it when the same settings would give other contents.
CACHE_VERSION = 3
# Entries, and the leftovers of a write that was killed. No other file is ever removed.
_OUR_FILES = re.compile(r'(?P<key>[0-9a-f]{32})\.\w+\.npy|\.\d+\.\d+\.part')
# Checkpoints, results and the report need room too.
_HEADROOM_BYTES = 200e6
# The cache is trimmed whenever this share of its limit has been added without a reservation.
_SLACK = 0.05
# While one tile is in a network, the next is decoded.
_TILES_AHEAD = 2


@dataclass(frozen=True)
class Entry(Mapping[str, np.ndarray]):
    """A tile's arrays in the cache, a file each.

    Each is mapped anew when it is asked for. So a crop costs only its size, and an entry that waits
    holds neither memory nor an open file.
    """

    directory: Path
    parts: tuple[tuple[str, str], ...]  # each one's name and key

    def __getitem__(self, part: str) -> np.ndarray:
        return np.asarray(np.load(self.path(part), mmap_mode='r'))

    def __iter__(self) -> Iterator[str]:
        return iter(dict(self.parts))

    def __len__(self) -> int:
        return len(self.parts)

    def path(self, part: str) -> Path:
        return self.directory / f'{dict(self.parts)[part]}.{part}.npy'

    def if_whole(self) -> Arrays | None:
        """None if a file is missing or was cut short."""
        try:
            return dict(self)
        except (OSError, EOFError, ValueError):
            return None

    def save(self, arrays: Arrays) -> None:
        for part in self:
            np.save(buffer := io.BytesIO(), arrays[part])
            put_file(self.path(part), buffer.getvalue())


class FeatureStore:
    """Entries are named by a photo's content and the settings, so a stale one is never asked for.

    Several runs may share the cache. Each lists the entries that it has reserved in a file which
    it keeps locked for as long as this object lives, and the others leave those entries alone.

    Args:
        directory: By default in the user's cache folder.
        max_gb: The entries that were used longest ago make way for new ones past this size.
    """

    def __init__(self, directory: str | Path | None = None, max_gb: float = 6) -> None:
        self.directory = Path(directory or platformdirs.user_cache_path('mmcompletr') / 'features')
        self.max_bytes = max_gb * 1e9
        self._lease = FileLock(self.directory / f'{uuid.uuid4().hex}.lock', thread_local=False)
        self._writing = FileLock(self.directory / '.lock')
        self._reserved: set[str] = set()
        # What the reserved entries leave of the limit, and what may be added before the next trim.
        self._spare, self._room = self.max_bytes, 0.0

    def __reduce__(self) -> tuple:
        return FeatureStore, (self.directory, self.max_bytes / 1e9)

    def entry(self, tile: Tile, extractors: Sequence[Extractor]) -> Entry:
        view, keys = (CACHE_VERSION, tile.photo.digest, *map(float, tile.window + tile.size)), []
        for extractor in extractors:
            identity = repr((*view, extractor.settings(extractor.device)))
            key = hashlib.sha256(identity.encode()).hexdigest()[:32]
            keys += [(part, key) for part in extractor.parts]
        return Entry(self.directory, tuple(keys))

    def get(self, tile: Tile, extractors: Sequence[Extractor], keep: bool = True) -> Arrays:
        """The extractors' arrays by name. What the cache lacks is made, and added if ``keep``."""
        arrays: Arrays = {}
        pixels = cache(tile.pixels)
        for extractor in extractors:
            entry = self.entry(tile, [extractor])
            if (own := entry.if_whole()) is None:
                own = dict(zip(extractor.parts, extractor.extract(pixels()), strict=True))
                if keep:
                    self._keep(entry, own)
            arrays |= own
        return arrays

    def stream(
        self, tiles: Iterable[Tile], extractors: Sequence[Extractor], keep: bool = True
    ) -> Iterator[tuple[Tile, Arrays]]:
        """:meth:`get` for each tile in turn, while threads work on the next ones."""
        return ((tile, job.result()) for tile, job in self.ahead(tiles, extractors, keep))

    def ahead(
        self, tiles: Iterable[Tile], extractors: Sequence[Extractor], keep: bool = True
    ) -> Iterator[tuple[Tile, Future[Arrays]]]:
        """Likewise, for a caller that goes on after a tile has failed."""
        pending: deque[tuple[Tile, Future[Arrays]]] = deque()
        threads = ThreadPoolExecutor(_TILES_AHEAD, 'features')
        try:
            for tile in tiles:
                pending.append((tile, threads.submit(self.get, tile, extractors, keep)))
                if len(pending) > _TILES_AHEAD:
                    yield pending.popleft()
            yield from pending
        finally:
            threads.shutdown()

    def reserve(self, tiles: Sequence[Tile], extractors: Sequence[Extractor]) -> None:
        """Make room for these entries, and keep everyone from removing them.

        They take the place of those that this store reserved before.
        """
        sizes = {self.entry(t, [e]): e.nbytes(*t.size) for t in tiles for e in extractors}
        self._reserved = {key for entry in sizes for _, key in entry.parts}
        self.directory.mkdir(parents=True, exist_ok=True)
        with self._writing:
            self._lease.acquire()
            listing = Path(self._lease.lock_file).with_suffix('.used')
            put_file(listing, ' '.join(self._reserved).encode())
            self._spare, self._room = self.max_bytes - sum(sizes.values()), 0.0
            self._trim(self._spare)

        needed = _HEADROOM_BYTES + sum(
            size for entry, size in sizes.items() if not entry.if_whole()
        )
        if needed > (free := shutil.disk_usage(self.directory).free):
            raise InputError(
                f'This run needs {needed / 1e9:.1f} GB more in {self.directory}, where '
                f'{free / 1e9:.1f} GB are free. Make room, or give FeatureCacheHook another '
                'directory or a lower max_gb in a config.'
            )

    def _keep(self, entry: Entry, arrays: Arrays) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        with self._writing:
            if entry.parts[0][1] not in self._reserved:
                size = sum(array.nbytes for array in arrays.values())
                if size > self._spare:
                    return
                self._room -= size
                if self._room < 0:
                    self._room = min(_SLACK * self.max_bytes, self._spare - size)
                    self._trim(self._spare - size - self._room)
            entry.save(arrays)

    def _trim(self, room: float) -> None:
        """Remove the entries that nobody has reserved, but for the latest that fit the room."""
        in_use = set(self._reserved_by_anyone())
        named = ((path, _OUR_FILES.fullmatch(path.name)) for path in self.directory.iterdir())
        keys = {path: match['key'] for path, match in named if match}
        for path in (path for path, key in keys.items() if key in self._reserved):
            path.touch()
        idle = [path for path, key in keys.items() if key not in in_use]
        for path in sorted(idle, key=lambda path: path.stat().st_mtime, reverse=True):
            if (room := room - path.stat().st_size) < 0:
                with contextlib.suppress(PermissionError):  # Windows keeps a file that is mapped
                    path.unlink()

    def _reserved_by_anyone(self) -> Iterator[str]:
        """The system frees the lock of a run that has ended, however it ended."""
        for listing in self.directory.glob(f'{"[0-9a-f]" * 32}.used'):
            lock = listing.with_suffix('.lock')
            try:
                with FileLock(lock, timeout=0):
                    listing.unlink()
                lock.unlink(missing_ok=True)
            except Timeout:
                yield from listing.read_text().split()
