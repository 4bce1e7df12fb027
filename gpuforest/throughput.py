"""How many trees a second a back end grows in the published width search."""

import time
from typing import Any

from gpuforest.estimators.ordinal import OrdinalForestClassifier


def measure(X: Any, y: Any, backend: str, *, seconds: float = 2.0, **parameters: Any) -> float:
    """Trees a second, from the first fit that lasts `seconds` or more. Compiling is not counted.

    The fit has a final forest of one tree, so it is the search that is timed, with its encoding and transfers.
    """
    fixed = {"n_best_sets": 1, "n_estimators": 1, "importance": None, "random_state": 0, "verbose": False}
    model = OrdinalForestClassifier.published(backend=backend, n_sets=1, **(fixed | parameters)).fit(X, y)
    while True:
        started = time.perf_counter()
        model.fit(X, y)
        elapsed = time.perf_counter() - started
        if elapsed >= seconds:
            return model.n_sets * model.n_prior_estimators / elapsed
        model.n_sets = int(model.n_sets * min(30.0, 1.2 * seconds / elapsed)) + 1
