"""CUDA equals the CPU, bit for bit. Without a card, test_emulation.py runs these under warpsim."""

import re

import numpy as np
import pytest

import gpuforest
from gpuforest import CoDataForestClassifier, ForestClassifier, OrdinalForestClassifier
from gpuforest.backends import open_device
from problems import Problem, assert_same_models, assert_same_results, messy

pytestmark = pytest.mark.gpu

SMALL = {
    "a twig": Problem(n_rows=25, missing=0.2, min_node_size=1),
    "all bins": Problem(n_rows=700, missing=0.05, n_trees=2),
    "few values": Problem(n_rows=500, n_features=7, n_values=3, max_features=5, missing=0.3),
    "constant": Problem(n_rows=80, n_values=1),
    "weights and groups": Problem(n_rows=300, weighted=True, grouped=True, replace=False, n_classes=9),
    "shallow": Problem(n_rows=200, max_depth=3, n_classes=2),
    "wide": Problem(n_rows=60, n_features=140, max_features=70, missing=0.1),
    "heavy draws": Problem(n_rows=70, max_samples=200_000, n_trees=1, n_sets=1),
}
LARGE = {
    "typical": Problem(
        n_rows=400, n_features=65, n_classes=5, max_features=8, min_node_size=5, n_trees=100, n_sets=120
    ),
    "wide": Problem(n_rows=200, n_features=1015, n_classes=9, max_features=31, missing=0.1, n_trees=100, n_sets=10),
    "discrete": Problem(n_rows=5000, n_features=11, n_values=6, weighted=True, grouped=True, n_trees=50, n_sets=4),
    "many classes": Problem(n_rows=3000, n_classes=100, replace=False, weighted=True, missing=0.3, n_trees=20),
    "long": Problem(n_rows=120_000, n_features=20, max_features=4, min_node_size=10, n_trees=6),
}


@pytest.mark.parametrize("problem", SMALL.values(), ids=SMALL)
def test_the_gpu_equals_the_cpu(problem):
    assert_same_results(problem, open_device("cuda", None))


@pytest.mark.card
@pytest.mark.parametrize("problem", LARGE.values(), ids=LARGE)
def test_the_gpu_equals_the_cpu_at_real_sizes(problem):
    assert_same_results(problem, open_device("cuda", None))


@pytest.mark.parametrize("seed", range(12))
def test_random_problems_and_block_sizes(seed):
    rng, device = np.random.default_rng(seed), open_device("cuda", None)
    n_warps, warp_rows, spare_bytes = (
        int(rng.choice(each)) for each in ([1, 2, 3, 16], [1, 40, 4096], [30_000, 1 << 30])
    )
    device.warps, device.warp_rows, device.spare_bytes = lambda *_: n_warps, lambda *_: warp_rows, lambda: spare_bytes
    problem = Problem(
        n_rows=int(rng.integers(6, 400)),
        n_features=int(rng.integers(1, 12)),
        n_classes=int(rng.integers(2, 6)),
        n_values=rng.choice([2, 40, 1000]),
        missing=rng.choice([0, 0.1, 0.6]),
        weighted=rng.random() < 0.5,
        max_features=int(rng.integers(1, 8)),
        min_node_size=int(rng.integers(1, 6)),
        n_trees=2,
        seed=seed,
    )
    assert_same_results(problem, device)


def test_a_tree_that_outlasts_a_launch_carries_on_in_the_next(monkeypatch):
    monkeypatch.setattr("gpuforest.backends.cuda.LAUNCH_VISITS_PER_WARP", 500)
    device, problem, names = open_device("cuda", None), Problem(n_rows=900, missing=0.1, n_trees=2), []
    launch = device.launch
    device.launch = lambda kernel, *given, **more: (
        names.append(kernel.py_func.__name__) or launch(kernel, *given, **more)
    )
    np.testing.assert_equal(problem.load(device).forest(), problem.load().forest())
    assert names.count("grow_trees") > 5 * names.count("plant_trees") > 0


@pytest.mark.parametrize("kind", ["default", "published", "plain", "codata"])
def test_whole_fits_on_the_gpu_equal_the_cpus(kind):
    X, y, codata = gpuforest.datasets.make_codata(90, n_features=30, n_classes=4, effect=0.8, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    small = {"n_sets": 12, "n_prior_estimators": 6, "n_estimators": 20}
    forest = OrdinalForestClassifier(max_features=3, **small)
    make = {
        "default": lambda **common: OrdinalForestClassifier(**small, **common),
        "published": lambda **common: OrdinalForestClassifier.published(**small, **common),
        "plain": lambda **common: ForestClassifier(n_estimators=20, **common),
        "codata": lambda **common: CoDataForestClassifier(
            codata, forest=forest, screening=None, outcome_shuffles=3, **common
        ),
    }[kind]
    on_gpu, on_cpu = (make(backend=backend, random_state=1).fit(X, y) for backend in ("cuda", "cpu"))
    assert on_gpu.backend_ == "cuda"
    assert_same_models(on_gpu, on_cpu, X)


@pytest.mark.parametrize("kind", [OrdinalForestClassifier, ForestClassifier])
def test_explanations_on_the_gpu_equal_the_cpus_to_rounding(kind):
    import cupy

    X, y = messy(100)
    model = kind(n_estimators=5, random_state=0).fit(X, y)
    on_gpu, on_cpu = model.explain(cupy.asarray(X[:37])), model.set_params(backend="cpu").explain(X[:37])
    np.testing.assert_allclose(on_gpu.values, on_cpu.values, atol=1e-12)
    np.testing.assert_array_equal(on_gpu.score, on_cpu.score)


def test_the_kernels_that_fit_use_only_arithmetic_that_the_cpu_repeats():
    """Read from the builds that were launched. numba makes floats of signed and unsigned integers without a word."""
    from gpuforest_kernels.cuda import bagging, growing, harvesting, importance, scoring, walking

    Problem().results(open_device("cuda", None))
    whole = [bagging.plant_trees, growing.grow_trees, harvesting.add_votes, harvesting.store_trees]
    whole += [importance.add_importance, walking.tally, walking.tally_oob]
    for kernel in [*whole, scoring.score_sets]:
        (built,) = kernel.overloads.values()  # one signature, or it would be compiled twice
        ptx = built._codelibrary.get_lto_ptx() if built._codelibrary._lto else built._codelibrary.get_asm_str()
        assert not re.search(r"\b(fma|mad)\.[\w.]*f(32|64)|\.approx|\.ftz|div\.full", ptx), kernel
        assert kernel not in whole or ".f64" not in ptx, kernel
        assert built.regs_per_thread <= 64 and built.local_mem_per_thread <= 256, kernel
