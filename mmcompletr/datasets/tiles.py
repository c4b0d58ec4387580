"""Images as tiles, and what the frozen models make of those. No label is known here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image as Picture
from torch.utils.data import DataLoader

from ..annotations import Image
from ..features.tiling import Scales, Tile, Tiling
from ..formats.digests import file_digest
from ..formats.images import load_image
from .feature_cache import CacheEntry, FeatureCache


class Extractor(NamedTuple):
    """A frozen model, as the cache sees it.

    Attributes:
        slot: The key under which a tile's item holds its cache entry.
        settings: Everything besides the pixels that the arrays depend on.
        extract: From a tile's pixels to one array for each of ``parts``.
        size: About how many bytes those take.
    """

    slot: str
    settings: str
    parts: tuple[str, ...]
    extract: Callable[[np.ndarray], Sequence[np.ndarray]]
    size: Callable[[Tile], int]


class TileBank:
    """Cuts images into tiles at the given scales. Without a ``tiling``, a tile is a whole image.

    Attributes:
        items: One for each tile, with the keys that an MMDetection pipeline starts from.
    """

    def __init__(self, tiling: Tiling | None, scales: Scales) -> None:
        self.tiling, self.scales = tiling, scales
        self.items: list[dict] = []

    def add_files(self, images: Iterable[Image]) -> None:
        for index, image in enumerate(images):
            self.items += self.cut(
                (image.width or 0, image.height or 0),
                img_id=image.id,
                img_path=str(image.path),
                image_index=index,
            )

    def cut(self, size: tuple[int, int], **image: Any) -> list[dict]:
        """The items of one image, which has an ``img_path`` or else a ``picture``."""
        tiles = [Tile.whole(*size)]
        if self.tiling:
            scale, coarse_scales, stretch = self.scales
            tiles = self.tiling.split(*size, scale or 1, coarse_scales, stretch)
        return [
            dict(
                image,
                tile=tile,
                width=round(tile.window[2] - tile.window[0]),
                height=round(tile.window[3] - tile.window[1]),
            )
            for tile in tiles
        ]

    @staticmethod
    def entry(item: dict, extractor: Extractor, cache: FeatureCache) -> CacheEntry:
        digest = file_digest(item['img_path'])
        return cache.entry(extractor.settings, extractor.parts, digest, item['tile'])

    @staticmethod
    def fill(items: Any, extractors: Sequence[Extractor], workers: int = 0) -> Iterator[dict]:
        """Make the entries that the items hold and the cache lacks. Yields each item once done."""
        pixels = DataLoader(items, collate_fn=_first_pixels, num_workers=workers)
        for item, tile_pixels in zip(items, pixels, strict=True):
            for extractor in extractors:
                if not (entry := item[extractor.slot]).exists():
                    entry.save(*extractor.extract(tile_pixels))
            yield item


def pixels_of(item: dict, tile: Tile | None = None) -> np.ndarray:
    """The item's tile, or another of its image, at the working size and in MMDetection's BGR."""
    tile = tile or item['tile']
    picture = item.get('picture') or _decoded(item['img_path'], file_digest(item['img_path']))
    resized = picture.resize(tile.size, Picture.Resampling.BICUBIC, tile.window)
    return np.array(resized)[..., ::-1].copy()


def _first_pixels(batch: list[dict]) -> np.ndarray:
    return pixels_of(batch[0])


@lru_cache(maxsize=1)
def _decoded(path: str, digest: str) -> Picture.Image:
    """Kept, because an image's tiles are read one after another."""
    return Picture.fromarray(load_image(Path(path)))
