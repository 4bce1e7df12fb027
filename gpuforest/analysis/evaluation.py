"""Cross-validation of the whole fit, for one classifier or several."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier

from gpuforest.analysis.estimates import Estimate, Sampling, average, difference
from gpuforest.analysis.measures import Aims, Predictions, measure
from gpuforest.analysis.odds import ProportionalOdds
from gpuforest.analysis.study import Study, for_refitting, in_parts, last_step, read_study
from gpuforest.common.errors import ParameterError
from gpuforest.common.rules import SEED, check_value, whole
from gpuforest.common.seeds import Seeds
from gpuforest.estimators.guided import CoDataForestClassifier
from gpuforest.estimators.ordinal import OrdinalForestClassifier
from gpuforest.inputs.labels import as_vector, place_in
from gpuforest.inputs.rows import train_and_test


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_folds: int = 5,
    n_repeats: int = 1,
    class_order: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    return_predictions: bool = False,
    random_state: Any = 0,
) -> Any:
    """Cross-validate any classifier, and give a row for each metric of the pooled test predictions.

    The columns are `value`, `std_error`, and the 95% interval `low` to `high`. For a co-data forest, `base`, `change`,
    `change_std_error`, `change_low` and `change_high` compare it with the base forest of the same fits. With
    `return_predictions`, a second table has each row's out-of-fold class and probabilities in each repeat.

    Folds are stratified. Rows of one group stay in one fold, as do copies.
    """
    study = read_study([model], X, y, sample_weight, groups, class_order)
    folds = _draw_folds(study, n_folds, n_repeats, random_state)
    sampling = Sampling.of(study.rows.units, study.rows.weights)
    own, *base = _cross_predict(study, model, folds)
    estimates = _estimates(study, model, own)
    table = _tabulate(estimates, sampling)
    if base:
        unguided = _estimates(study, model, base[0])
        changes = _tabulate({name: difference(estimates[name], unguided[name]) for name in estimates}, sampling)
        table["base"] = [each.value for each in unguided.values()]
        table[["change", "change_std_error", "change_low", "change_high"]] = changes.to_numpy()
    return (table, _prediction_table(study, folds, own)) if return_predictions else table


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    n_folds: int = 5,
    n_repeats: int = 1,
    class_order: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Cross-validate named classifiers on the same folds, beside a proportional-odds model and the class shares.

    There is a row for each model and metric. `difference` is its value less the first model's, with a paired interval
    and p-value.
    """
    if not isinstance(models, Mapping) or not models:
        raise ParameterError("models must name one or more classifiers, as in {'forest': forest, 'other': pipeline}.")
    study = read_study(list(models.values()), X, y, sample_weight, groups, class_order)
    folds = _draw_folds(study, n_folds, n_repeats, random_state)
    sampling = Sampling.of(study.rows.units, study.rows.weights)
    first = next(iter(models.values()))
    baselines: dict[str, Any] = {"class shares": DummyClassifier()}
    if (study.is_ordinal or len(study.labels.positions) == 2) and len(study.table.shape) == 2:
        forest = _ordinal_forest(first)  # it decides as that model does, so that their kappas compare
        aim = {"objective": forest.objective, "youden_weights": forest.youden_weights} if forest else {}
        baselines = {"proportional odds": ProportionalOdds(**aim, group_column=study.group_place)} | baselines
    found = {
        name: _estimates(study, first, _cross_predict(study, model, folds)[0])
        for name, model in (
            dict(models) | {name: each for name, each in baselines.items() if name not in models}
        ).items()
    }
    reference, tables = next(iter(found.values())), {}
    for name, estimates in found.items():
        tables[name] = table = _tabulate(estimates, sampling)
        if estimates is not reference:
            paired = _tabulate(
                {key: difference(estimates[key], reference[key]) for key in estimates if key in reference}, sampling
            )
            table[["difference", "difference_low", "difference_high"]] = paired[["value", "low", "high"]]
            table["p_value"] = 2 * (paired["value"].abs() / (paired["std_error"] + 1e-300)).map(sampling.upper_tail)
    return pd.concat(tables, names=["model"])


def _draw_folds(study: Study, n_folds: int, n_repeats: int, random_state: Any) -> list[np.ndarray]:
    check_value("n_folds", n_folds, [whole(2)])
    check_value("n_repeats", n_repeats, [whole(1)])
    check_value("random_state", random_state, SEED)
    rng = Seeds(random_state).rng("evaluation")
    return [study.folds(n_folds, rng) for _ in range(n_repeats)]


def _cross_predict(study: Study, model: Any, repeats: list[np.ndarray]) -> list[list[Predictions]]:
    """The model's out-of-fold predictions in each repeat, and then its base forest's if it has one."""
    is_guided, order, n_rows = isinstance(model, CoDataForestClassifier), study.labels.order, len(study.rows)
    model = for_refitting(model, importance=None)
    found = [
        [
            Predictions(
                np.empty(n_rows, np.int64), np.empty((n_rows, len(order))) if hasattr(model, "predict_proba") else None
            )
            for _ in repeats
        ]
        for _ in range(1 + is_guided)
    ]
    with in_parts():
        for repeat, folds in enumerate(repeats):
            for train, test in train_and_test(folds):
                fitted, rows = study.fit(model, train), study.take(test)
                for part, predictions in zip(
                    [fitted, fitted.base_forest_] if is_guided else [fitted], found, strict=True
                ):
                    chosen, chances = predictions[repeat]
                    chosen[test] = place_in(order, as_vector(part.predict(rows))[0])
                    if chances is not None:
                        chances[test] = study.spread(part, part.predict_proba(rows))
    if (found[0][0].chosen < 0).any():
        raise ParameterError(f"{type(model).__name__} predicts values that are not classes. Pass a classifier.")
    return found


def _ordinal_forest(model: Any) -> OrdinalForestClassifier | None:
    step = last_step(model)
    forest = step.forest if isinstance(step, CoDataForestClassifier) else step
    return forest if isinstance(forest, OrdinalForestClassifier) else None


def _estimates(study: Study, model: Any, repeats: list[Predictions]) -> dict[str, Estimate]:
    """`model` supplies Youden's weights and any costs."""
    aims = Aims(study.labels.order, study.is_ordinal)
    if forest := _ordinal_forest(model):
        aims = aims._replace(
            youden_weights=forest.youden_weights, costs=None if isinstance(forest.objective, str) else forest.objective
        )
    found = [measure(aims, study.true, predictions, study.rows.weights) for predictions in repeats]
    return {name: average([each[name] for each in found]) for name in found[0]}


def _tabulate(estimates: dict[str, Estimate], sampling: Sampling) -> pd.DataFrame:
    # Each row also trains the other folds' models, which the influences leave out. That can add as much variance again,
    # and matters most where rows are few. So does the fifth of them that each of those models goes without.
    allowance, rows = 1.25 + 1.5 / np.sqrt(sampling.freedom + 1), {}
    for name, estimate in estimates.items():
        error = allowance * sampling.error(estimate)
        rows[name] = estimate.value, error, *sampling.interval(estimate, error)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["value", "std_error", "low", "high"]).rename_axis(
        "metric"
    )


def _prediction_table(study: Study, repeats: list[np.ndarray], found: list[Predictions]) -> pd.DataFrame:
    order, tables = study.labels.order, []
    for repeat, (folds, (chosen, chances)) in enumerate(zip(repeats, found, strict=True)):
        columns = {
            "row": study.used,
            "repeat": repeat,
            "fold": folds,
            "true": order[study.true],
            "prediction": order[chosen],
        }
        shown = {} if chances is None else {f"p_{order[k]}": chances[:, k] for k in study.labels.positions}
        tables.append(pd.DataFrame(columns | shown))
    return pd.concat(tables, ignore_index=True)
