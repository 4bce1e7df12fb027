"""A fitted model in a few lines of text."""

from typing import Any

import numpy as np
import pandas as pd

N_TOP_FEATURES = 10


def feature_names(model: Any) -> np.ndarray:
    names = getattr(model, "feature_names_in_", None)
    return np.array([f"x{j}" for j in range(model.n_features_in_)], dtype=object) if names is None else names


def summarise(model: Any) -> str:
    forest = getattr(model, "forest_", model)
    tables = {"Classes": class_table(forest), "Leading features": feature_table(forest).head(N_TOP_FEATURES)}
    if forest is not model:
        tables["Co-data"] = model.screening_
    width = max(map(len, facts(model)))
    lines = [type(model).__name__, *(f"  {name:{width}}  {text}" for name, text in facts(model).items())]
    for title, table in tables.items():
        lines += ["", title, *(f"  {line}" for line in table.to_string(float_format="{:.4g}".format).splitlines())]
    return "\n".join(lines)


def facts(model: Any) -> dict[str, str]:
    forest = getattr(model, "forest_", model)
    found = {
        "Data": f"{len(forest.oob_proba_):,} rows, {forest.n_features_in_:,} features, {len(forest.classes_)} classes",
        "Forest": f"{len(forest.predictor_.forest.roots):,} trees, grown on the {forest.backend_} back end",
    }
    objective = getattr(forest, "objective", "accuracy")
    objective = objective if isinstance(objective, str) else "cost matrix"
    if hasattr(forest, "tree_settings_"):
        settings = (f"{each['max_features']} and {each['min_node_size']}" for each in forest.tree_settings_)
        found["Candidates and node size"] = "; ".join(settings)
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
