"""From the base forest's use of the features to the weights of the guided forest."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuforest.codata import screening
from gpuforest.codata.collection import CoData
from gpuforest.codata.evidence import outcome_p_values
from gpuforest.codata.model import CoDataModel, fit_codata_model
from gpuforest.codata.vouching import vouched_weights
from gpuforest.common.seeds import Seeds
from gpuforest.fitting.judging import HeldOut
from gpuforest.fitting.linear import fit_linear_score
from gpuforest.fitting.workspace import Workspace
from gpuforest.inputs.examples import EncodedRows
from gpuforest.inputs.rows import train_and_test
from gpuforest.model.objectives import mean_auc, mean_error
from gpuforest.model.predictor import Evidence, Predictor
from gpuforest.model.records import FittedForest

GAMMA_GRID = (0.0, 1 / 3, 2 / 3, 0.9, 1.0, 1.1, 1.2, 1.3, 1.5, 1.7, 2.0)
ROUNDING = 1e-9  # a flat co-data model equals 1/P only so nearly
FAIR_SHARE = 0.2  # of the use. If the features above gamma have less, gamma is lowered in proportion
N_FOLDS = 5


class Screen(NamedTuple):
    test: str | None
    alpha: float
    n_permutations: int
    is_guarded: bool


def family_of(usage_kind: str) -> str:
    return "binomial" if usage_kind == "splits" else "gaussian"


def shuffled_workspaces(workspace: Workspace, n_shuffles: int) -> Iterator[Workspace]:
    rng = workspace.plan.seeds.rng("shuffles")
    for _ in range(n_shuffles):
        shuffled = workspace.on(replace(workspace.data, rows=workspace.data.rows.shuffled(rng)))
        yield replace(shuffled, plan=workspace.plan.reseeded(Seeds(rng)))


def screen_sources(
    codata: CoData, usage: np.ndarray, kind: str, shuffled: Iterable[np.ndarray] | None, how: Screen, seeds: Seeds
) -> pd.DataFrame:
    """A row for each source. `shuffled` gives usages under shuffled outcomes."""
    table = screening.screen(codata.sources, usage, family_of(kind)).drop(columns="kept")
    if how.test == "permute_codata":
        arguments = family_of(kind), how.n_permutations, seeds.rng("screening")
        table["p_value"] = screening.codata_permutation_p_values(codata.sources, usage, *arguments)
    rows = [
        *table.itertuples(index=False),
        *([("gene sets", *codata.gene_sets.test(usage))] if codata.gene_sets else []),
    ]
    table = pd.DataFrame(rows, pd.Index(codata.names, name="source"), ["relation", "statistic", "usage_p_value"])
    table["p_value"] = np.nan if shuffled is None else outcome_p_values(codata, usage, shuffled, kind == "splits")
    deciding = table["p_value" if how.test == "permute_outcome" else "usage_p_value"]
    # Among several useless sources one often passes by luck, and guiding by it would drop features at random.
    attainable = 0.0 if how.test == "parametric" else 1 / (1 + how.n_permutations)
    any_is_real = not how.is_guarded or deciding.min() <= max(how.alpha / len(table), attainable)
    table["kept"] = (deciding <= how.alpha) & any_is_real if how.test else True
    return table


class Weigher(NamedTuple):
    """Feature weights for any gamma. Uses are relative to the average feature's."""

    model: CoDataModel
    usage: np.ndarray
    vouched: np.ndarray
    may_be_narrow: bool  # gene sets can favour a handful of features, and say nothing against the rest

    @property
    def expected(self) -> np.ndarray:
        return self.model.probabilities * len(self.usage)

    def by_gamma(self, gamma: float) -> np.ndarray:
        if self.may_be_narrow and (is_kept := self.expected > gamma + ROUNDING).any():
            gamma *= min(1.0, self.model.probabilities[is_kept].sum() / FAIR_SHARE)
        return self._with_vouched(np.where(self.expected > gamma + ROUNDING, self.expected - gamma, 0.0))

    def by_count(self, n_keep: int) -> tuple[float, np.ndarray]:
        """The gamma that keeps so many, and its weights."""
        expected, is_vouched = self.expected, self.vouched >= 1
        kept = np.lexsort((-self.usage, np.where(is_vouched, -np.inf, -expected)))[:n_keep]  # use settles ties
        gamma = expected[expected < expected[kept[~is_vouched[kept]]].min(initial=np.inf) - ROUNDING].max(initial=0.0)
        is_kept = np.isin(np.arange(len(expected)), kept)
        weights = np.maximum(expected - gamma, 0) * is_kept
        return float(gamma), (self._with_vouched(weights) if weights.any() else self.vouched) * is_kept

    def _with_vouched(self, weights: np.ndarray) -> np.ndarray:
        return np.maximum(weights, self.vouched * weights.sum() / max(np.count_nonzero(weights), 1))


def fit_weigher(
    kept: CoData, data: EncodedRows, undescribed: np.ndarray, usage: np.ndarray, kind: str, is_guarded: bool
) -> Weigher:
    model = fit_codata_model(kept.as_sources(usage), usage, family_of(kind))
    vouched = vouched_weights(data, usage, undescribed) if is_guarded else np.zeros(len(usage))
    return Weigher(model, usage, vouched, is_guarded and kept.gene_sets is not None)


def oob_criterion(workspace: Workspace, fitted: FittedForest, criterion: str) -> float:
    assert fitted.rows is not None
    seen, data = np.flatnonzero(~np.isnan(fitted.rows.probabilities[:, 0])), workspace.data
    if len(rows := workspace.examples.sources[seen]) == 0:
        return np.nan
    probabilities = fitted.rows.probabilities[seen][:, np.argsort(data.labels.sorting)]
    true, weights = data.rows.classes[rows], data.rows.weights[rows] / np.bincount(rows)[rows]
    if criterion == "auc":
        return mean_auc(true, probabilities, weights, fitted.ordinal is not None)
    return mean_error(probabilities, true, weights, ordinal=criterion == "rps")


def cross_fit_guidance(
    workspace: Workspace, guide: Callable[[Workspace], tuple[Workspace, Predictor]], with_linear: bool
) -> HeldOut:
    """Evidence on each row from weights and trees that never saw it. `guide` repeats the guidance on the other rows."""
    data, device = workspace.data, workspace.engine.device
    folds, seen, found = data.rows.stratified_folds(N_FOLDS, workspace.plan.seeds.rng("cross-fit")), [], []
    for kept, held in train_and_test(folds):
        guided, predictor = guide(workspace.on(data.take(kept, data.rows.take(kept))))
        linear = fit_linear_score(guided) if with_linear else None
        evidence = replace(predictor, linear=linear and linear.score).evidence(data.codes_of(held), device)
        found.append(evidence._replace(linear=np.zeros(len(held))) if linear is None else evidence)
        seen.append(held)
    shares, votes, scores = map(np.concatenate, zip(*found, strict=True))
    order = np.concatenate(seen)
    return HeldOut(order, data.rows.take(order), Evidence(shares, votes, scores if with_linear else None))
