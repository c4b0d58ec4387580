import pytest

from tests.outlines.stand_in import stand_in_for_sam


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    return stand_in_for_sam(monkeypatch)
