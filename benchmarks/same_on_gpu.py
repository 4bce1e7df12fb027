"""Fits real tables on the CPU and with CUDA, and fails unless the two models are equal bit for bit.

Without a card, run it as: PYTHONPATH=tests python -m warpsim --check benchmarks/same_on_gpu.py --data DATA --brief
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import clone

from common import load_codata, load_table, make_parser
from gpuforest import CoDataForestClassifier, OrdinalForestClassifier


def fits(data: Path, is_brief: bool):
    shorter = {"n_sets": 20, "n_estimators": 500} if is_brief else {}
    larger = () if is_brief else ("nhanes_health", "insteval")
    for name in ("cleveland", "student_grade", "car", "cesc_wide", *larger):
        yield f"default, {name}", OrdinalForestClassifier(), *load_table(data, name)
    for name in ("grub_damage", "eyedisease"):
        yield f"published, {name}", OrdinalForestClassifier.published(**shorter), *load_table(data, name)
    for name in ("verlaat64", "mirna"):
        X, y, codata = load_codata(data, name)
        yield f"co-data, {name}", CoDataForestClassifier(codata), X, y


def results(model, X, y, backend: str) -> list[np.ndarray]:
    model = clone(model).set_params(backend=backend, random_state=0).fit(X, y)
    forest = getattr(model, "forest_", model)
    names = "oob_proba_", "candidate_scores_", "feature_importances_"
    return [*forest.predictor_.forest, model.predict_proba(X), *(getattr(forest, name, 0.0) for name in names)]


def all_are_equal(data: Path, is_brief: bool = False) -> bool:
    warnings.simplefilter("ignore", UserWarning)
    verdicts = []
    for title, *fit in fits(data, is_brief):
        pairs = zip(results(*fit, "cpu"), results(*fit, "cuda"), strict=True)
        verdicts.append(all(np.array_equal(*pair, equal_nan=True) for pair in pairs))
        print(f"{title}: {'equal' if verdicts[-1] else 'DIFFERENT'}", flush=True)
    return all(verdicts)


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--brief", action="store_true", help="small tables and a short published search, for emulation")
    arguments = parser.parse_args()
    sys.exit(not all_are_equal(arguments.data, arguments.brief))
