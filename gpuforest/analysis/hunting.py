"""Variable hunting: how often each feature is needed by small forests on subsamples."""

from typing import Any

import numpy as np

from gpuforest.analysis.study import Study
from gpuforest.common.arrays import dense, to_host
from gpuforest.estimators.forest import BaseForest
from gpuforest.inputs.tables import as_array, is_annotated, is_frame, take_columns, take_rows
from gpuforest.model.objectives import row_errors

N_PARTS = 5  # one is held out, to judge the joint importance
DRAWN_SHARE, FEWEST_DRAWN, MOST_DRAWN = 0.2, 10, 500
MOST_STEPS = 30  # more features than this are added a few at a time
N_SHUFFLES = 5
N_TREES = 500


def hunt(
    study: Study, forest: BaseForest, importances: np.ndarray, n_rounds: int, rng: np.random.Generator
) -> np.ndarray:
    """The share of rounds in which each feature was chosen. `importances` are those of a first forest."""
    chances, chosen = np.maximum(importances, 0), np.zeros(len(importances))
    n_drawn = min(int(np.count_nonzero(chances)), int(np.clip(DRAWN_SHARE * len(chances), FEWEST_DRAWN, MOST_DRAWN)))
    places = np.array(study.feature_places())
    table = as_array(study.table.X) if is_annotated(study.table) else to_host(study.table)
    forest = forest.with_changes(n_estimators=N_TREES, feature_weights=None, always_split=None, group_column=None)
    for _ in range(n_rounds * (n_drawn > 0)):
        drawn = rng.choice(len(chances), n_drawn, False, chances / chances.sum())
        is_held = study.folds(N_PARTS, rng) == 0
        own = dense(take_rows(take_columns(table, places[drawn]), study.used))
        train, test = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        fitted = study.fit(forest.with_changes(random_state=int(rng.integers(1 << 31))), train, take_rows(own, train))
        ranking = np.argsort(-fitted.feature_importances_, kind="stable")
        chosen[drawn[ranking[: _count_needed(study, fitted, take_rows(own, test), test, ranking, rng)]]] += 1
    return chosen / n_rounds


def _count_needed(
    study: Study, fitted: Any, table: Any, rows: np.ndarray, ranking: np.ndarray, rng: np.random.Generator
) -> int:
    """How many leading features can be shuffled together before that stops raising the held-out error."""
    repeated = np.tile(np.arange(len(rows)), N_SHUFFLES)
    donors = take_rows(table, np.concatenate([rng.permutation(len(rows)) for _ in range(N_SHUFFLES)]))
    shuffled, step, worst, count = take_rows(table, repeated).copy(), -(-len(ranking) // MOST_STEPS), -np.inf, 0
    while count < len(ranking):
        for feature in ranking[count : count + step]:
            if is_frame(shuffled):
                shuffled.isetitem(feature, donors.iloc[:, feature].array)
            else:
                shuffled[:, feature] = donors[:, feature]
        errors = row_errors(
            study.spread(fitted, fitted.predict_proba(shuffled)), study.true[rows][repeated], study.is_ordinal
        )
        if (error := np.average(errors, weights=study.rows.weights[rows][repeated])) <= worst:
            break
        worst, count = error, count + step
    return count
