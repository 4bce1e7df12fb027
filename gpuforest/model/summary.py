"""A fitted model in a few lines of text."""

from typing import Any

import numpy as np
import pandas as pd

from gpuforest.estimators.base import Model

N_TOP_FEATURES = 10


def forest_of(model: Any) -> Any:
    """The forest that makes a fitted model's predictions."""
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected one of gpuforest's classifiers, not a {type(model).__name__}. "
            "Of a pipeline pass pipeline[-1], and of a search best_estimator_."
        )
    model._require_fit()
    return getattr(model, "forest_", model)


def objective_name(forest: Any) -> str:
    """What the forest's `score` measures."""
    objective = getattr(forest, "objective", "accuracy")
    return objective if isinstance(objective, str) else "cost matrix"


def feature_names(model: Any) -> np.ndarray:
    names = getattr(model, "feature_names_in_", None)
    return np.array([f"x{j}" for j in range(model.n_features_in_)], dtype=object) if names is None else names


def summarise(model: Any) -> str:
    found = facts(model)
    width = max(map(len, found))
    lines = [type(model).__name__, *(f"  {name:{width}}  {text}" for name, text in found.items())]
    for title, table in tables(model).items():
        lines += ["", title, *(f"  {line}" for line in as_text(table).to_string().splitlines())]
    return "\n".join(lines)


def tables(model: Any) -> dict[str, pd.DataFrame]:
    forest = forest_of(model)
    found = {"Classes": class_table(forest), "Leading features": feature_table(forest).head(N_TOP_FEATURES)}
    if forest is not model:
        found["Co-data"] = model.screening_.rename_axis(None)
    return found


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its cells written out."""

    def write(cell: Any) -> str:
        if isinstance(cell, bool):
            return "yes" if cell else "no"
        return format(cell, {float: ".4g", int: ","}.get(type(cell), ""))

    return table.astype(object).map(write)


def facts(model: Any) -> dict[str, str]:
    forest = forest_of(model)
    found = {
        "Data": f"{len(forest.oob_proba_):,} rows, {forest.n_features_in_:,} features, {len(forest.classes_)} classes",
        "Forest": f"{len(forest.predictor_.forest.roots):,} trees, grown on the {forest.backend_} back end",
    }
    objective = objective_name(forest)
    if hasattr(forest, "tree_settings_"):
        settings = (f"({each['max_features']}, {each['min_node_size']})" for each in forest.tree_settings_)
        found["Tree settings"] = "(max_features, min_node_size) = " + ", ".join(settings)
        found["Width search"] = f"{len(forest.candidate_scores_):,} sets" if len(forest.candidate_scores_) else "none"
        calibrated = "calibrated" if forest.predictor_.calibration else "uncalibrated"
        found["Decision"] = f"{forest.decision}, for {objective}; {calibrated} probabilities"
    if forest is not model:
        kept = f"{np.count_nonzero(model.feature_weights_):,} features kept"
        found["Guidance"] = (
            f"none: {model.unguided_reason_}" if model.gamma_ is None else f"gamma {model.gamma_:.3g}, {kept}"
        )
    if forest.oob_is_optimistic_:
        found["Out of bag"] = "not shown, as the co-data weights saw every row; cross-validate with evaluate"
    elif np.isnan(forest.oob_score_):
        found["Out of bag"] = "no score, as too few rows were ever out of bag; grow more trees"
    else:
        found["Out of bag"] = f"{objective} {forest.oob_score_:.4f} (higher is better)"
    return found


def class_table(forest: Any) -> pd.DataFrame:
    table = pd.DataFrame({"share": forest.predictor_.class_shares}, forest.predictor_.labels.observed)
    if getattr(forest, "class_widths_", None) is not None:
        table["width"] = forest.class_widths_
    return table


def feature_table(forest: Any) -> pd.DataFrame:
    """The features, by importance if it was measured and by splits otherwise."""
    columns = {"splits": forest.split_counts_}
    if hasattr(forest, "feature_importances_"):
        columns = {"importance": forest.feature_importances_, "std_error": forest.feature_importances_se_, **columns}
    return pd.DataFrame(columns, feature_names(forest)).sort_values(next(iter(columns)), ascending=False, kind="stable")
