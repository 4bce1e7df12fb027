"""The cache of compiled kernels only ever saves time."""

import importlib

import numba
import pytest
from numba.core import caching

SOURCE = """
import numba
from gpuforest_kernels.caching import cached

def make():
    @cached(numba.njit)
    def double(x):
        return 2 * x
    return double
"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    (tmp_path / f"{tmp_path.name}.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return importlib.import_module(tmp_path.name).make


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_an_empty_file_is_compiled_past_and_mended(make, tmp_path, pattern):
    assert make()(2) == 4
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(b"")
    assert make()(3) == 6
    assert (third := make())(4) == 8 and third.stats.cache_hits


def test_a_full_disk_only_costs_the_cache(make, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", refuse)
    assert make()(2) == 4
