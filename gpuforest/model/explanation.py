"""Why the model gives a row its score: exact path-dependent Shapley values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.backends.applying import shapley_values, tally
from gpuforest.backends.device import Device, map_arrays
from gpuforest.common.arrays import dense, to_host
from gpuforest.common.errors import import_extra
from gpuforest.common.limits import check_memory
from gpuforest.inputs.categories import level_numbers
from gpuforest.inputs.features import Features
from gpuforest.inputs.kinds import DATE
from gpuforest.model.predictor import Predictor
from gpuforest_kernels.records import SHARE_ONE
from gpuforest_kernels.shapley import Game


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`base_value` and a row's `values` sum to its `score`. Unordered classes add a last axis of `classes`."""

    values: np.ndarray  # (rows, features)
    base_value: Any
    score: np.ndarray  # (rows,)
    feature_names: np.ndarray
    data: pd.DataFrame  # the rows that are explained
    meaning: str  # of the score
    thresholds: np.ndarray | None = None  # the score less each of these is the log-odds of the next class or a higher
    classes: np.ndarray | None = None

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that package's plots."""
        is_numeric = all(dtype.kind == "f" for dtype in self.data.dtypes)
        return import_extra("shap", "shap").Explanation(
            values=self.values,
            base_values=np.broadcast_to(self.base_value, self.score.shape).copy(),
            data=self.data.to_numpy(None if is_numeric else object),
            feature_names=list(self.feature_names),
            output_names=None if self.classes is None else list(map(str, self.classes)),
        )

    def __repr__(self) -> str:
        sizes = np.abs(self.values).mean(axis=(0, *range(2, self.values.ndim)))
        leading = pd.Series(sizes, self.feature_names).nlargest(10).to_string(float_format="{:.4g}".format)
        return f"Explanation of the {self.meaning} in {len(self.values):,} rows. Mean absolute values:\n{leading}"


def explain(predictor: Predictor, features: Features, device: Device, is_ordinal: bool) -> Explanation:
    forest, calibration, n_classes = predictor.forest, predictor.calibration, len(predictor.class_shares)
    n_trees, n_features = len(forest.roots), predictor.encoder.schema.n_features
    slopes = calibration.slopes if calibration else np.ones(1)
    # Each score is a weighted sum of the leaf shares.
    mixes = slopes[0] * predictor.class_scores[None] if is_ordinal else np.eye(n_classes)[predictor.labels.sorting]
    mixes = mixes / (SHARE_ONE * n_trees)
    check_memory(
        f"Explaining {len(features):,} rows", 8 * len(features) * n_features * (len(mixes) + 2), "Ask in parts."
    )
    draws, depth = forest.measure_nodes()
    points, weights = np.polynomial.legendre.leggauss(max(1, (forest.most_path_features(n_features) + 1) // 2))
    (trees, leaves, _), leaf_values = predictor.loaded(device), mixes @ forest.leaf_shares().T
    game = map_arrays(device.put, Game(trees.nodes, draws, leaf_values[0], (points + 1) / 2, weights / 2, depth))
    values, scores = np.empty((len(features), n_features, len(mixes))), np.empty((len(features), len(mixes)))
    for rows, codes in predictor.encode_runs(features, device):
        scores[rows] = tally(device, codes, trees, leaves, predictor.tree_ns) @ mixes.T
        for number, own in enumerate(leaf_values):
            own_game = game._replace(leaf_values=device.put(own))
            values[rows, :, number] = shapley_values(device, codes, own_game, trees.roots, n_features)
        if predictor.linear and calibration:
            terms = slopes[1] * predictor.linear.terms(map_arrays(to_host, codes))
            values[rows, predictor.linear.features, 0] += terms
            scores[rows, 0] += terms.sum(axis=1)
    base = leaf_values @ forest.leaf_chances(draws)
    names = predictor.encoder.schema.shown_names()
    shown = names, _as_frame(features, names)
    if not is_ordinal:
        return Explanation(values, base, scores, *shown, "class probabilities", classes=predictor.labels.sorted)
    meaning = "cumulative log-odds" if calibration else "latent score"
    return Explanation(
        values[:, :, 0], float(base[0]), scores[:, 0], *shown, meaning, calibration.thresholds if calibration else None
    )


def _as_frame(features: Features, names: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame(np.array(dense(to_host(features.matrix)), np.float64), columns=names)
    for j, kind in features.schema.kinds.items():
        column = frame.iloc[:, j].to_numpy()
        if kind == DATE:
            frame.isetitem(j, pd.to_datetime(column, unit="s"))
        else:
            frame.isetitem(
                j, np.array([*features.levels[j].names, None], object)[level_numbers(column, features.levels[j])]
            )
    return frame
