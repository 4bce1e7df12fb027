"""Searches the class widths: here or on a cluster, and with a checkpoint if asked."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuforest.backends.engine import Engine
from gpuforest.fitting import cluster
from gpuforest.fitting.plan import Setting
from gpuforest.fitting.sets import SetScoring
from gpuforest.fitting.widths import draw_widths
from gpuforest.fitting.workspace import Workspace
from gpuforest.model.objectives import row_errors
from gpuforest.model.records import WidthSearch
from gpuforest.model.scale import fixed_point, latent_scale
from gpuforest_kernels.records import RPS, Objective

# The shared search uses a sample: a small one where the widths only shape the trees, and a large one for a vote.
FEW_ROWS, MANY_ROWS = 1500, 20_000
BATCH_SECONDS = 1.0  # about the most work that a killed search loses


class SearchOptions(NamedTuple):
    kind: str  # "full", "shared" or "none"
    n_sets: int
    n_trees: int
    n_best: int
    n_permutations: int
    always_permute: bool
    setting: Setting
    may_fall_back: bool  # on the class shares


class Searched(NamedTuple):
    search: WidthSearch
    class_widths: np.ndarray | None  # to grow the trees on


def search_widths(workspace: Workspace, options: SearchOptions, objective: Objective) -> Searched:
    n_classes, shares = workspace.data.n_classes, workspace.data.rows.class_shares()
    if options.kind == "none":
        return Searched(WidthSearch(np.empty((0, n_classes)), np.empty(0), options.n_best, None), None)
    rng, is_shared = workspace.plan.seeds.rng("widths"), options.kind == "shared"
    candidates = draw_widths(rng, options.n_sets, n_classes, options.n_permutations, options.always_permute)
    sample, by_shares = workspace, None
    if is_shared or options.may_fall_back:
        sample = workspace.sample(FEW_ROWS if options.may_fall_back else MANY_ROWS, "search sample")[1]
        by_shares = _oob_shares(sample, options, shares)
    searched = sample if is_shared else workspace
    recipe = searched.recipe("prior", options.setting, options.n_trees)
    scoring = SetScoring(recipe, fixed_point(*latent_scale(candidates)), objective, by_shares if is_shared else None)
    scores = score_sets(scoring, searched)
    sets_tie = is_shared and objective.kind == RPS  # leaf shares do not depend on the scores
    widths = shares if sets_tie else best_widths(candidates, scores, options.n_best)
    search = WidthSearch(candidates, scores, options.n_best, widths)
    if by_shares is None or sets_tie or not options.may_fall_back:
        return Searched(search, widths)
    return Searched(
        search, widths if is_clearly_better(_oob_shares(sample, options, widths), by_shares, sample) else shares
    )


def _oob_shares(workspace: Workspace, options: SearchOptions, widths: np.ndarray) -> np.ndarray:
    recipe = workspace.recipe("prior", options.setting, options.n_trees)
    return workspace.engine.oob_shares(recipe, fixed_point(*latent_scale(widths)).scores[0])


def is_clearly_better(totals: np.ndarray, usual: np.ndarray, workspace: Workspace) -> bool:
    """Whether one forest's OOB RPS is lower than that of another on the same bags, by two standard errors."""
    seen = np.flatnonzero(usual.any(axis=1))
    rows = workspace.data.rows.take(seen)
    shares = (each[seen] / each[seen].sum(axis=1, keepdims=True) for each in (usual, totals))
    before, after = (row_errors(each, rows.classes, ordinal=True) for each in shares)
    gains = np.bincount(rows.units, rows.weights * (before - after))
    return len(gains) > 1 and bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains)))


def score_sets(search: SetScoring, workspace: Workspace) -> np.ndarray:
    """Every set's objective."""
    engine, checkpoint, values = workspace.engine, workspace.checkpoint, np.full(len(search.sets.scores), np.nan)
    if checkpoint:
        values = checkpoint.resume(values, (engine.training, search, engine.shares_forests))
    gaps = _gaps(values)
    if client := cluster.active_client():
        batches = cluster.score_on_workers(client, search, engine, workspace.backend, gaps)
    else:
        batches = _score_here(search, engine, gaps, in_batches=checkpoint is not None)
    n_done = len(values) - sum(map(len, gaps))
    with engine.progress.stage("Width search", len(values) * search.trees_per_set, n_done * search.trees_per_set):
        for run, found in batches:
            values[run.start : run.stop] = found
            if checkpoint:
                checkpoint.save(values)
    return values


def _gaps(values: np.ndarray) -> list[range]:
    ends = np.flatnonzero(np.diff(np.isnan(values), prepend=False, append=False)).tolist()
    return [range(start, stop) for start, stop in zip(ends[::2], ends[1::2], strict=True)]


def _score_here(
    search: SetScoring, engine: Engine, gaps: list[range], in_batches: bool
) -> Iterator[tuple[range, np.ndarray]]:
    size = 1 if in_batches else len(search.sets.scores)
    for gap in gaps:
        while gap:
            run, gap, started = gap[:size], gap[size:], time.monotonic()
            yield run, search.score(engine, run)
            if time.monotonic() - started < BATCH_SECONDS / 2:
                size *= 2


def best_widths(widths: np.ndarray, values: np.ndarray, n_best: int) -> np.ndarray:
    """Averaging the widths averages their partitions."""
    return widths[np.argsort(-values, kind="stable")[:n_best]].mean(axis=0)
