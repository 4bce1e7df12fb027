"""Work that memory cannot hold is refused before it starts."""

import gzip
import subprocess
import sys

import pytest
from scipy import sparse

from gpuforest import ForestClassifier, NotEnoughMemoryError, OrdinalForestClassifier
from gpuforest.backends.engine import Engine
from gpuforest.common import limits
from problems import messy


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A cgroup of 1 GB, of which 0.7 GB is used and 0.2 GB of that is file cache, with this process below it."""
    (tmp_path / "pod/job").mkdir(parents=True)
    for folder, limit in (("pod", "1000000000"), ("pod/job", "max")):
        files = {"memory.max": limit, "memory.current": "700000000", "memory.stat": "anon 5\ninactive_file 200000000"}
        for name, text in files.items():
            (tmp_path / folder / name).write_text(text + "\n")
    (tmp_path / "own").write_text("0::/pod/job\n")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")


def test_a_sparse_table_that_would_not_fit(container):
    with pytest.raises(NotEnoughMemoryError, match=r"10\.2 GB of memory, and 0\.5 GB is available\. Use fewer"):
        ForestClassifier().fit(sparse.eye_array(200_000, 50_000), [0, 1] * 100_000)


def test_a_forest_that_would_not_fit_is_refused_before_its_search(container, monkeypatch):
    monkeypatch.delattr(Engine, "score_sets")
    with pytest.raises(NotEnoughMemoryError, match=r"5,000 trees on 50,000 rows .* Lower n_estimators"):
        OrdinalForestClassifier.published().fit(*messy(50_000))


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limit on data")
def test_a_file_that_inflates_past_a_real_limit(tmp_path):
    (path := tmp_path / "large.csv.gz").write_bytes(
        gzip.compress(b"a,b,y\n") + gzip.compress(b"1,2,0\n3,4,1\n" * 1_000_000) * 1000
    )
    code = (
        "import psutil, sys; from gpuforest.cli import main; own = psutil.Process(); "
        "own.rlimit(psutil.RLIMIT_DATA, (own.memory_info().data + (2 << 30),) * 2); sys.exit(main())"
    )
    arguments = "fit", path, "--target", "y", "-o", tmp_path / "model.gpf"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    assert "large.csv.gz would need about" in done.stderr
