import os
import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image as Picture

from mmcompletr.annotations import InputError
from mmcompletr.features.extractor import PIXELS, Extractor
from mmcompletr.features.photo import Photo
from mmcompletr.features.store import FeatureStore
from mmcompletr.features.tiling import Tile

SIZE = 10_000


class Brightness(Extractor):
    parts = ('level',)

    def __init__(self, name='', size=SIZE):
        super().__init__(name)
        self.size, self.calls = size, 0

    def extract(self, pixels):
        self.calls += 1
        return [np.full(SIZE, pixels.mean(), np.uint8)]

    def nbytes(self, width, height):
        return self.size

    def settings(self, device):
        return self.pretrained


def tile_of(level):
    return Tile.whole(8, 4, Photo.of(np.full((4, 8, 3), level, np.uint8)))


def kept(store, tiles, extractor):
    return [store.entry(tile, [extractor]).if_whole() is not None for tile in tiles]


def test_an_entry_depends_on_content_tile_and_settings(tmp_path):
    store, tile = FeatureStore(tmp_path), tile_of(1)
    tiles = tile, tile_of(1), tile_of(2), replace(tile, size=(4, 4))
    entries = {store.entry(each, [Brightness()]) for each in tiles}
    assert len({*entries, store.entry(tile, [Brightness('other')])}) == 4


def test_a_network_runs_once_for_what_is_kept(tmp_path):
    store, network = FeatureStore(tmp_path), Brightness()
    for keep, calls in [(False, 1), (True, 2), (True, 2), (False, 2)]:
        assert store.get(tile_of(7), [PIXELS, network], keep)['level'][0] == 7
        assert network.calls == calls


def test_a_stream_keeps_its_order_and_runs_only_a_little_ahead(tmp_path):
    network = Brightness()
    stream = FeatureStore(tmp_path).stream(map(tile_of, range(100)), [network], keep=False)
    assert [next(stream)[1]['level'][0] for _ in range(5)] == [0, 1, 2, 3, 4]
    stream.close()
    assert 5 < network.calls < 10
    assert not [each for each in threading.enumerate() if each.name.startswith('features')]


def test_the_longest_unused_entries_make_way_and_other_files_stay(tmp_path):
    store, network, tiles = FeatureStore(tmp_path), Brightness(), [*map(tile_of, range(3))]
    (tmp_path / 'mine.npy').write_bytes(bytes(100_000))
    for age, (tile, _) in enumerate(store.stream(tiles, [network])):
        os.utime(store.entry(tile, [network]).path('level'), (age, age))
    FeatureStore(tmp_path, 2.05 * SIZE / 1e9).reserve(tiles[:1], [network])
    assert kept(store, tiles, network) == [True, False, True]
    assert (tmp_path / 'mine.npy').exists()


@pytest.mark.parametrize('reserved', [0, 6, 10])
def test_the_cache_keeps_its_limit_whatever_is_reserved(tmp_path, reserved):
    store, tiles = FeatureStore(tmp_path, 10 * SIZE / 1e9), [*map(tile_of, range(40))]
    store.reserve(tiles[:reserved], [Brightness()])
    list(store.stream(tiles, [Brightness()]))
    assert 8 <= len([*tmp_path.glob('*.npy')]) <= 10
    assert all(kept(store, tiles[:reserved], Brightness()))


def test_entries_stay_for_as_long_as_another_run_uses_them(tmp_path):
    other_run, network, tiles = FeatureStore(tmp_path), Brightness(), [tile_of(0)]
    other_run.reserve(tiles, [network])
    other_run.get(*tiles, [network])
    (greedy := FeatureStore(tmp_path, 0)).reserve([], [])
    assert kept(greedy, tiles, network) == [True]
    del other_run
    greedy.reserve([], [])
    assert kept(greedy, tiles, network) == [False]


@pytest.mark.parametrize('length', [0, 20, 1000])
def test_an_entry_that_was_cut_short_is_made_again(tmp_path, length):
    store, network, tile = FeatureStore(tmp_path), Brightness(), tile_of(5)
    store.get(tile, [network])
    os.truncate(store.entry(tile, [network]).path('level'), length)
    assert store.get(tile, [network])['level'].tolist() == [5] * SIZE


def test_a_full_disk_is_told_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, 'disk_usage', lambda _: SimpleNamespace(free=1e9))
    with pytest.raises(InputError, match=r'needs 3\.2 GB more .* 1\.0 GB are free'):
        FeatureStore(tmp_path).reserve([tile_of(0)], [Brightness(size=3e9)])


@pytest.mark.parametrize('orientation', [1, 6])
def test_a_jpeg_decoded_at_reduced_size_gives_the_same_tile(tmp_path, orientation, monkeypatch):
    coarse = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)
    (exif := Picture.Exif())[274] = orientation
    Picture.fromarray(coarse).resize((1601, 1203)).save(path := tmp_path / 'a.jpg', exif=exif)
    photo, window, sizes = Photo.of(path), (100, 200, 900, 1000), []
    with Picture.open(path) as opened:
        exact = Photo.of(opened).pixels(window, (160, 160))
    resize = Picture.Image.resize
    monkeypatch.setattr(
        Picture.Image, 'resize', lambda s, *a: sizes.append(s.size) or resize(s, *a)
    )
    assert np.abs(photo.pixels(window, (160, 160)) - exact.astype(int)).mean() < 2
    assert max(*sizes[0]) == 401
