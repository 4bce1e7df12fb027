"""Reads format 1, which named its records and their fields after the first release's classes."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from gpuforest.model.format import schema
from gpuforest.model.intervals import count_coverage
from gpuforest.model.linear import LinearScore, table_starts
from gpuforest.model.objectives import objective_name
from gpuforest.model.performance import Performance, reliability_curves
from gpuforest.model.records import (
    FittedForest,
    Guidance,
    Importance,
    OrdinalParts,
    OutOfBagRows,
    SavedEstimator,
    WidthSearch,
)

# Each record's name in format 2, and its fields in the order of that one's keys.
_RENAMED = {
    "Predictor": ("model", "encoder labels forest class_shares class_scores borders linear calibration"),
    "Encoder": ("encoding", "schema rankings edge_values edge_starts"),
    "Schema": ("columns", "n_features names kinds group_place"),
    "Ranking": ("levels", "names ranks is_literal"),
    "Labels": ("classes", "order positions"),
    "Forest": ("trees", "nodes roots leaf_counts"),
    "Calibration": ("calibration", "slopes thresholds powers class_shares"),
}
_SCORE_ONE, _COEFFICIENT_ONE = 1 << 10, 1 << 30


def read_record(name: str, fields: dict[str, Any]) -> Any:
    if name in _RENAMED:
        new_name, old_keys = _RENAMED[name]
        values = [(fields | {"group_place": None, "is_literal": True})[key] for key in old_keys.split()]
        return schema.read_record(new_name, dict(zip(schema.RECORDS[new_name][1], values, strict=True)))
    if name == "LinearScore":
        return _linear_score(**fields)
    kind, read_state = _ESTIMATORS[name]
    parameters, fitted = fields["parameters"], fields["fitted"]
    return SavedEstimator(kind, parameters, read_state(parameters, fitted) if fitted else None)


def _linear_score(features: np.ndarray, n_bins: np.ndarray, coefficients: np.ndarray) -> LinearScore:
    """It had a coefficient for the rounded normal score of each code. Missing was the middle."""
    if not 0 < n_bins.min() <= n_bins.max() < 256:
        raise ValueError("its arrays do not fit together")
    starts = table_starts(n_bins)
    codes = np.arange(starts[-1]) - (starts[:-1] + 1).repeat(n_bins + 1)
    normal = np.rint(ndtri(np.where(codes < 0, 0.5, (codes + 0.5) / n_bins.repeat(n_bins + 1))) * _SCORE_ONE)
    return LinearScore(
        features, starts, normal.astype(np.int64) * coefficients.repeat(n_bins + 1), _SCORE_ONE * _COEFFICIENT_ONE
    )


def _forest(parameters: dict[str, Any], fitted: dict[str, Any]) -> dict[str, Any]:
    """Its rows give the aggregates that it lacked, but it did not keep their weights."""
    predictor, rows = fitted["predictor_"], OutOfBagRows(fitted["oob_proba_"], fitted["oob_classes_"])
    seen, sorting = ~np.isnan(rows.probabilities[:, 0]), predictor.labels.sorting
    judged = rows.probabilities[seen][:, np.argsort(sorting)], sorting[rows.classes[seen]], np.ones(seen.sum())
    objective, confusion = objective_name(parameters.get("objective", "accuracy")), fitted["oob_confusion_"].to_numpy()
    importance = parts = None
    if "feature_importances_" in fitted:
        importance = Importance(
            parameters["importance"], fitted["feature_importances_"], fitted["feature_importances_se_"]
        )
    if "class_widths_" in fitted:
        candidates, scores, n_best = fitted["candidate_widths_"], fitted["candidate_scores_"], parameters["n_best_sets"]
        best = candidates[np.argsort(-scores, kind="stable")[:n_best]].mean(axis=0) if len(scores) else None
        parts = OrdinalParts(
            WidthSearch(candidates, scores, n_best, best),
            fitted["class_widths_"],
            fitted["tuning_"],
            [[each["max_features"], each["min_node_size"]] for each in fitted["tree_settings_"]],
            parameters["decision"],
            fitted["kappa_pulls_"],
            None if fitted["oob_is_optimistic_"] else count_coverage(*judged),
        )
    performance = Performance(objective, fitted["oob_score_"], confusion, None, reliability_curves(*judged))
    facts = fitted["backend_"], len(seen), None, fitted["split_counts_"]
    return {
        "forest": FittedForest(predictor, *facts, performance, rows, fitted["oob_is_optimistic_"], importance, parts)
    }


def _guided(parameters: dict[str, Any], fitted: dict[str, Any]) -> dict[str, Any]:
    names = "screening codata_probabilities codata_curves feature_weights gamma gamma_path unguided_reason"
    guidance = Guidance(parameters["usage"], *(fitted[f"{name}_"] for name in names.split()))
    base, guided = (fitted[name].state["forest"] for name in ("base_forest_", "forest_"))
    return {"base": base, "guided": None if guidance.unguided_reason else guided, "guidance": guidance}


def _selector(parameters: dict[str, Any], fitted: dict[str, Any]) -> dict[str, Any]:
    return {"estimator": fitted["estimator_"], "scores": fitted["scores_"], "group": None}


_ESTIMATORS = {
    "OrdinalForestClassifier": ("ordinal forest", _forest),
    "ForestClassifier": ("plain forest", _forest),
    "CoDataForestClassifier": ("guided forest", _guided),
    "TopFeatureSelector": ("top selector", _selector),
}
