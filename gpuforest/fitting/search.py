"""Scores the candidate class-width sets: here or on a cluster, and with a checkpoint if asked."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpuforest.backends.device import Recipe
from gpuforest.backends.engine import Engine, part_of
from gpuforest.fitting import cluster
from gpuforest.fitting.checkpoint import Checkpoint
from gpuforest_kernels.records import Objective, Sets

BATCH_SECONDS = 1.0  # about the most work that a killed search loses


@dataclass(frozen=True, eq=False)
class Search:
    recipe: Recipe
    sets: Sets
    objective: Objective
    shares: np.ndarray | None  # one forest's OOB totals in a shared search

    @property
    def trees_per_set(self) -> int:
        return self.recipe.growth.trees_per_set if self.shares is None else 0

    def score(self, engine: Engine, run: range) -> np.ndarray:
        sets = part_of(self.sets, run)
        if self.shares is not None:
            return engine.score_shared(self.shares, sets, self.objective)
        return engine.score_sets(self.recipe, sets, self.objective, run.start)


def run_search(search: Search, engine: Engine, backend: str, checkpoint: Checkpoint | None) -> np.ndarray:
    """Every set's objective. `backend` is what a cluster's workers are to use."""
    values = np.full(len(search.sets.scores), np.nan)
    if checkpoint:
        values = checkpoint.resume(values, (engine.table, *vars(search).values(), engine.name == "cuml"))
    gaps = _gaps(values)
    if client := cluster.active_client():
        batches = cluster.score_on_workers(client, search, engine, backend, gaps)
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
    search: Search, engine: Engine, gaps: list[range], in_batches: bool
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
