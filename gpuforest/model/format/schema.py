"""Format 2: each record's name and keys in a file, beside the class and the fields that hold it today.

The names on the left never change. Renaming a class or a field changes only the right.
"""

from operator import attrgetter
from typing import Any

from gpuforest.backends.forest import Forest
from gpuforest.inputs.categories import Ranking
from gpuforest.inputs.encoder import Encoder
from gpuforest.inputs.features import Schema
from gpuforest.inputs.labels import Labels
from gpuforest.model import records
from gpuforest.model.calibration import Calibration
from gpuforest.model.linear import LinearScore
from gpuforest.model.performance import Performance
from gpuforest.model.predictor import Predictor

RECORDS: dict[str, tuple[type, dict[str, str]]] = {
    "estimator": (records.SavedEstimator, {"kind": "kind", "parameters": "parameters", "state": "state"}),
    "fit": (
        records.FittedForest,
        {
            "model": "predictor",
            "back end": "backend",
            "rows given": "n_rows",
            "rows merged": "n_merged",
            "splits": "split_counts",
            "out of bag": "out_of_bag",
            "training rows": "rows",
            "optimistic": "is_optimistic",
            "importance": "importance",
            "ordinal": "ordinal",
        },
    ),
    "model": (
        Predictor,
        {
            "encoding": "encoder",
            "classes": "labels",
            "trees": "forest",
            "class shares": "class_shares",
            "class scores": "class_scores",
            "borders": "borders",
            "linear score": "linear",
            "calibration": "calibration",
        },
    ),
    "encoding": (Encoder, {"columns": "schema", "levels": "rankings", "edges": "edge_values", "starts": "edge_starts"}),
    "columns": (Schema, {"count": "n_features", "names": "names", "kinds": "kinds", "group column": "group_place"}),
    "levels": (Ranking, {"names": "names", "values": "ranks", "literal": "is_literal"}),
    "classes": (Labels, {"order": "order", "observed": "positions"}),
    "trees": (Forest, {"nodes": "nodes", "roots": "roots", "leaves": "leaf_counts"}),
    "linear score": (LinearScore, {"features": "features", "starts": "starts", "terms": "values", "one": "one"}),
    "calibration": (
        Calibration,
        {"slopes": "slopes", "thresholds": "thresholds", "powers": "powers", "class shares": "class_shares"},
    ),
    "performance": (
        Performance,
        {
            "objective": "objective",
            "score": "score",
            "confusion": "confusion",
            "weighted confusion": "weighted_confusion",
            "reliability": "reliability",
        },
    ),
    "training rows": (records.OutOfBagRows, {"probabilities": "probabilities", "classes": "classes"}),
    "importance": (records.Importance, {"error": "error", "values": "values", "tree noise": "tree_noise"}),
    "ordinal": (
        records.OrdinalParts,
        {
            "search": "search",
            "widths": "class_widths",
            "tuning": "tuning",
            "settings": "settings",
            "decision": "decision",
            "kappa pulls": "kappa_pulls",
            "coverage": "coverage",
        },
    ),
    "search": (records.WidthSearch, {"sets": "candidates", "scores": "scores", "best": "n_best", "widths": "widths"}),
    "guidance": (
        records.Guidance,
        {
            "usage": "usage",
            "screening": "screening",
            "expected shares": "probabilities",
            "curves": "curves",
            "weights": "feature_weights",
            "gamma": "gamma",
            "gamma path": "gamma_path",
            "why unguided": "unguided_reason",
            "gene sets": "gene_sets",
        },
    ),
}
_NAMES = {kind: name for name, (kind, _) in RECORDS.items()}


def fields_of(value: Any, training_rows: bool) -> tuple[str, dict[str, Any]] | None:
    """A record's name and contents in a file, or None if the value is no record."""
    if (name := _NAMES.get(type(value))) is None:
        return None
    fields = {key: attrgetter(field)(value) for key, field in RECORDS[name][1].items()}
    return name, fields | ({"training rows": None} if name == "fit" and not training_rows else {})


def read_record(name: str, fields: dict[str, Any]) -> Any:
    kind, keys = RECORDS[name]
    return checked(kind(**{field: fields[key] for key, field in keys.items()}))


def checked(record: Any) -> Any:
    if isinstance(record, Predictor) and not record.is_sound():
        raise ValueError("its arrays do not fit together")
    return record
