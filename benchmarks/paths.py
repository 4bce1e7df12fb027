"""Times what users call beside the search, on the CPU. Name the sections to run, or none for all."""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import gpuforest
from common import describe_machine, peak_gigabytes, ranger_seconds, seconds, show, simulate
from gpuforest import OrdinalForestClassifier
from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.device import as_matrix
from gpuforest.inputs.features import read_features
from gpuforest.throughput import measure

SHAPES = [(50, 5, 2), (300, 20, 4), (150, 5000, 3), (3000, 40, 30), (5000, 100, 5, True), (50_000, 15, 6)]
CPU = {"backend": "cpu", "random_state": 0, "verbose": False}


def label(n_rows: int, n_features: int, n_classes: int, discrete: bool = False) -> str:
    return f"{n_rows:,} × {n_features:,}, {n_classes} classes" + ", discrete" * discrete


def by_shape(measure_one, shapes=SHAPES) -> pd.DataFrame:
    return pd.DataFrame({label(*shape): measure_one(*simulate(*shape)) for shape in shapes}).T.rename_axis("data")


def final_forest() -> None:
    def compare(X, y):
        n_trees = 1000 if len(X) < 1000 else 100
        model = OrdinalForestClassifier.published(search="none", n_estimators=n_trees, **CPU)
        ours, theirs = seconds(lambda: model.fit(X, y), 5), ranger_seconds(X, y, n_trees, importance=True)
        return {"trees": float(n_trees), "gpuforest": ours, "ranger": theirs, "ratio": theirs / ours}

    show("Final forest with permutation importance, seconds", by_shape(compare))


def prediction() -> None:
    def compare(X, y):
        ours = OrdinalForestClassifier(n_estimators=200, max_features="sqrt", min_node_size=5, **CPU).fit(X, y)
        theirs = RandomForestClassifier(200, min_samples_split=4, n_jobs=-1, random_state=0).fit(X, y)
        rows = X[np.random.default_rng(0).integers(len(X), size=min(100_000, 20_000_000 // X.shape[1]))]
        nodes = sum(tree.tree_.node_count for tree in theirs.estimators_) / len(ours.predictor_.forest.nodes)
        times = [seconds(lambda model=model: model.predict_proba(rows), 5) for model in (ours, theirs)]
        found = {"rows": float(len(rows)), "gpuforest": times[0], "scikit-learn": times[1]}
        return found | {"ratio": times[1] / times[0], "their nodes / ours": nodes}

    show("Probabilities from 200 trees, seconds", by_shape(compare))


def api() -> None:
    def time_calls(X, y):
        model, frame = OrdinalForestClassifier(**CPU), pd.DataFrame(X[:200]).add_prefix("x")
        rounds = 3 if X.size < 50_000 else 1
        found = {"default fit": seconds(lambda: model.fit(X, y), rounds)}
        if len(X) <= 5000:
            found["published fit"] = seconds(lambda: OrdinalForestClassifier.published(**CPU).fit(X, y), rounds)
            found["5-fold evaluate"] = seconds(lambda: gpuforest.evaluate(model, X, y), 1)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.gpf")
            found |= {"save": seconds(lambda: model.save(path)), "load": seconds(lambda: gpuforest.load(path))}
            found["file, MB"] = path.stat().st_size / 1e6
        for name, table in (("one row, ms", X), ("one pandas row, ms", frame)):
            rows = iter([table[i : i + 1] for i in range(50)])
            found[name] = 1000 * seconds(lambda rows=rows: model.predict(next(rows)), 50)
        return found

    show("The Python API, seconds", by_shape(time_calls))


def beside_onedal() -> None:
    """It needs: pip install scikit-learn-intelex."""
    if not find_spec("sklearnex"):
        return
    from sklearnex.ensemble import RandomForestRegressor

    def compare(X, y):
        n_trees, rounds = int(np.clip(10_000_000 // len(X), 20, 1000)), 3 if len(X) < 100_000 else 1
        ours = OrdinalForestClassifier.published(search="none", importance=None, n_estimators=n_trees, **CPU)
        theirs = RandomForestRegressor(n_trees, max_features="sqrt", min_samples_split=6, oob_score=True, n_jobs=-1)
        times = [seconds(lambda model=model: model.fit(X, y), rounds) for model in (ours, theirs)]
        return {"trees": float(n_trees), "gpuforest": times[0], "oneDAL": times[1], "ratio": times[1] / times[0]}

    shapes = [(400, 65, 5), (5000, 11, 5), (100_000, 50, 5), (1_000_000, 50, 5)]
    show("One forest with its OOB predictions, seconds", by_shape(compare, shapes))


def as_shap_trees(model: OrdinalForestClassifier) -> dict:
    """The same trees, over the byte codes."""
    predictor, trees = model.predictor_, []
    forest, draws = predictor.forest, predictor.forest.measure_nodes()[0]
    means = forest.leaf_counts @ predictor.class_scores / forest.leaf_counts.sum(axis=1) / len(forest.roots)
    for nodes, own_draws in zip(*(np.split(each, forest.roots[1:]) for each in (forest.nodes, draws)), strict=True):
        links, tests = np.divmod(nodes, 1 << 32)
        left = np.where(links > 0, np.arange(len(nodes)) + links, -1)
        tree = {"children_left": left, "children_right": left + (links > 0), "children_default": left}
        tree |= {"features": np.where(links > 0, tests >> 9, -1), "thresholds": (tests & 255) - (tests >> 8 & 1) + 0.5}
        trees.append(tree | {"values": means[-np.minimum(links, 0), None], "node_sample_weight": own_draws * 1.0})
    return {"trees": trees}


def explanation() -> None:
    if not find_spec("shap"):
        return
    import shap

    def compare(X, y):
        settings = {"n_estimators": 100, "max_features": "sqrt", "min_node_size": 5, "calibrate": False}
        model, rows = OrdinalForestClassifier(n_jobs=1, **settings, **CPU).fit(X, y), X[: 500_000 // len(X) + 32]
        codes = as_matrix(model.predictor_.encoder.encode(read_features(rows), {}, CpuDevice())).astype(np.float64)
        explain = partial(shap.TreeExplainer(as_shap_trees(model)).shap_values, check_additivity=False)
        gap = np.abs(explain(codes[:5]) - model.explain(rows[:5]).values).max()
        times = seconds(lambda: model.explain(rows)), seconds(lambda: explain(codes), 1)
        found = {"rows": float(len(rows)), "gpuforest": times[0], "shap": times[1], "ratio": times[1] / times[0]}
        return found | {"largest difference": f"{gap:.0e}"}

    show("Shapley values from the same 100 trees, seconds on one thread", by_shape(compare))


def threads() -> None:
    def compare(X, y):
        rates = [[measure(X, y, "cpu", n_jobs=n_jobs) for n_jobs in (1, 2)] for _ in range(3)]
        return {"two threads / one": float(np.median([two / one for one, two in rates]))}

    show("Width search", by_shape(compare, SHAPES[1:]))


def _fit_alone(shape: tuple, parameters: dict) -> dict:
    X, y = simulate(shape[0] + (n_test := min(shape[0], 50_000)), *shape[1:])
    OrdinalForestClassifier(**CPU).fit(*simulate(50, 5))
    model = OrdinalForestClassifier(**CPU, **parameters)
    elapsed = seconds(lambda: model.fit(X[n_test:], y[n_test:]), 1)
    peak, forest = peak_gigabytes(), model.predictor_.forest
    size = (forest.nodes.nbytes + forest.leaf_counts.nbytes) / 1e6
    kappa = model.score(X[:n_test], y[:n_test]) if n_test >= 1000 else np.nan  # fewer rows say little
    return {"seconds": elapsed, "peak GB": peak, "forest, MB": size, "test kappa": kappa}


def scaling() -> None:
    cases = [((n_rows, 50, 5), {}) for n_rows in (10_000, 100_000, 1_000_000)]
    cases += [((100, n_features, 5), {}) for n_features in (5000, 50_000, 500_000)]
    cases += [((1000, 20, 5), {"n_sets": n_sets}) for n_sets in (10_000, 100_000)]
    rows = {}
    for shape, parameters in cases:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:  # for its own peak memory
            name = label(*shape) + "".join(f", {value:,} sets" for value in parameters.values())
            rows[name] = pool.submit(_fit_alone, shape, parameters).result()
    show("Default fits; the memory includes X", pd.DataFrame(rows).T.rename_axis("data"))


if __name__ == "__main__":
    steps = final_forest, beside_onedal, prediction, explanation, api, threads, scaling
    sections = {each.__name__: each for each in steps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    print(describe_machine())
    OrdinalForestClassifier(**CPU).fit(*simulate(50, 5)).predict(np.zeros((1, 5)))  # loads the kernels
    for name in parser.parse_args().sections or sections:
        sections[name]()
