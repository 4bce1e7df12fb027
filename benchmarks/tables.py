"""The default fit's accuracy and time on twenty real tables, beside tuned boosters, all on one thread.

Row i is in fold i mod 5. All five folds are tested below 3,000 rows, two below 10,000, and one above.
The peers need: pip install lightgbm catboost. Those that are missing are left out.
"""

import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from common import describe_machine, load_table, make_parser, show
from gpuforest import OrdinalForestClassifier, metrics

LARGE = 1000  # rows


def forest(X, y, seed):
    model = OrdinalForestClassifier(n_jobs=1, backend="cpu", random_state=seed).fit(X, y)
    return lambda rows: (model.predict(rows), model.predict_proba(rows))


def boosted(X, y, seed, fits, prepare):
    """The best of some regressions on the class numbers, each as five early-stopped fold models.

    A cumulative-logit model of their held-out predictions gives probabilities, and gpuforest's rule the classes.
    """
    from gpuforest.fitting.calibration import fit_cumulative_logit
    from gpuforest.inputs.labels import Labels
    from gpuforest.model.calibration import cumulative_logit
    from gpuforest.model.decisions import decide, find_pull
    from gpuforest.model.objectives import make_objective

    X, tried = prepare(X), []
    for fit in fits:
        held_out, models = np.empty(len(y)), []
        for train, test in KFold(5, shuffle=True, random_state=seed).split(X):
            models.append(fit(X.iloc[train], y[train], (X.iloc[test], y[test])))
            held_out[test] = models[-1].predict(X.iloc[test])
        tried.append((held_out, models))
    held_out, models = min(tried, key=lambda each: np.mean((each[0] - y) ** 2))
    (present, classes), ones = np.unique(y, return_inverse=True), np.ones(len(y))
    shares = np.bincount(classes) / len(y)
    (slope,), thresholds = fit_cumulative_logit(held_out[:, None], classes, ones, shares)
    aim = make_objective("linear_kappa", None, Labels(np.arange(y.max() + 1), present), shares)
    pull = find_pull(cumulative_logit(slope * held_out, thresholds).T, ones, aim, shares)

    def predict(rows):
        latent = slope * np.mean([model.predict(prepare(rows)) for model in models], axis=0)
        chances = cumulative_logit(latent, thresholds).T
        return present[decide(chances, aim, shares, pull)], chances

    return predict


def lightgbm(X, y, seed):
    from lightgbm import LGBMRegressor, early_stopping

    def with_leaves(n_leaves):
        settings = {"n_estimators": 3000, "learning_rate": 0.05, "min_child_samples": 10, "num_leaves": n_leaves}
        settings |= {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.7, "n_jobs": 1, "verbose": -1}
        return lambda X, y, held: LGBMRegressor(random_state=seed, **settings).fit(
            X, y, eval_set=[held], callbacks=[early_stopping(50, verbose=False)]
        )

    def prepare(rows):
        return rows.astype(levels).set_axis(range(X.shape[1]), axis=1)

    levels = {name: pd.CategoricalDtype(X[name].dropna().unique()) for name in X.select_dtypes(exclude="number")}
    return boosted(X, y, seed, map(with_leaves, (2, 4, 16, 64)), prepare)


def catboost(X, y, seed):
    from catboost import CatBoostRegressor

    texts = list(X.select_dtypes(exclude="number"))

    def fit(X, y, held):
        model = CatBoostRegressor(3000, 0.08, 6, thread_count=1, random_seed=seed, allow_writing_files=False)
        return model.fit(X, y, texts, eval_set=held, early_stopping_rounds=50, verbose=False)

    return boosted(X, y, seed, [fit], lambda rows: rows.fillna(dict.fromkeys(texts, "missing")))


def judge(method, data: Path, name: str, n_seeds: int) -> dict:
    warnings.simplefilter("ignore")
    forest(np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) % 3, 0)  # loads the kernels
    (X, y), runs = load_table(data, name), []
    folds, order = np.arange(len(y)) % 5, range(y.max() + 1)
    is_tested = folds < (5 if len(y) < 3000 else 2 if len(y) < 10_000 else 1)
    for seed in range(n_seeds):
        chosen, chances, times = np.zeros_like(y), np.zeros((len(y), len(order))), []
        for fold in np.unique(folds[is_tested]):
            test, rows, started = folds == fold, X[folds != fold], time.perf_counter()
            predict = method(rows, y[~test], int(5 * seed + fold))
            times.append(time.perf_counter() - started)
            chosen[test], chances[np.ix_(test, np.unique(y[~test]))] = predict(X[test])
        true = y[is_tested]
        shares = np.tile(np.bincount(true, minlength=len(order)) / len(true), (len(true), 1))
        own, usual = (metrics.rps(true, each, classes=order) for each in (chances[is_tested], shares))
        kappa = metrics.linear_kappa(true, chosen[is_tested], class_order=order)
        runs.append({"κ": kappa, "skill": 1 - own / usual, "seconds": np.median(times)})
    return pd.DataFrame(runs).mean().to_dict()


def in_checkout(folder: Path) -> ProcessPoolExecutor:
    """A process that imports gpuforest from elsewhere."""
    sys.path[:0] = str(folder), str(folder / "kernels")
    (pool := ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))).submit(int).result()
    del sys.path[:2]
    return pool


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--beside", type=Path, help="a checkout of another release, to run in turn with this one")
    parser.add_argument("--seeds", type=int, default=3, help="for the forests; the boosters get one")
    arguments = parser.parse_args()
    other = arguments.beside and in_checkout(arguments.beside)
    names = [path.name.partition(".")[0] for path in (arguments.data / "tables").glob("*.csv.gz")]
    shapes, rows = {name: load_table(arguments.data, name)[0].shape for name in names}, {}
    for name in sorted(names, key=shapes.get):
        job = arguments.data, name
        found = {"gpuforest": judge(forest, *job, arguments.seeds)}
        if other:
            found["other"] = other.submit(judge, forest, *job, arguments.seeds).result()
        if find_spec("lightgbm"):
            found["LightGBM"] = judge(lightgbm, *job, 1)
        if find_spec("catboost") and shapes[name][0] >= LARGE:
            found["CatBoost"] = judge(catboost, *job, 1)
        rows["{}, {:,} × {:,}".format(name, *shapes[name])] = pd.DataFrame(found).stack()
    table = pd.DataFrame(rows).T.rename_axis("table")
    is_large = np.sort([n_rows for n_rows, _ in shapes.values()]) >= LARGE
    print(describe_machine())
    for measure in ("skill", "κ", "seconds"):
        own, to_mean, back = table[measure].copy(), *((np.log, np.exp) if measure == "seconds" else (np.positive,) * 2)
        for title, some in (("all", own), (f"from {LARGE:,} rows", own[is_large])):
            own.loc[f"mean, {title}"] = back(to_mean(some.iloc[: len(table)]).mean(skipna=False))
        show(measure + ", with geometric means" * (measure == "seconds"), own, 3 if measure == "seconds" else 4)


if __name__ == "__main__":
    main()
