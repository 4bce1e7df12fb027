"""Examples that any classifier can be fitted to in parts, with weights and groups passed on where they belong."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError, UnguidedWarning, UnseenLevelWarning, option
from gpuforest.estimators.base import Model
from gpuforest.inputs.examples import Examples, Reading, read_examples
from gpuforest.inputs.labels import Labels, as_vector, place_in
from gpuforest.inputs.rows import Rows, row_weights
from gpuforest.inputs.tables import as_table, split_off_groups, take_rows
from gpuforest.model.objectives import spread_over


def last_step(estimator: Any) -> Any:
    """The classifier at the end of any pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return last_step(estimator[-1])
    return last_step(estimator.estimator) if _is_search(estimator) else estimator


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


@dataclass(frozen=True, eq=False)
class Study:
    """Rows are numbered among those that have any weight."""

    table: Any
    used: np.ndarray  # each row's place in `table`
    labels: Labels
    rows: Rows  # copies stay separate rows, but share a unit
    is_ordinal: bool
    sample_weight: np.ndarray | None
    groups: np.ndarray | None
    group_place: int | None  # of a column of `table` that is no feature

    @cached_property
    def true(self) -> np.ndarray:
        """Places in the order of all the levels."""
        return self.labels.positions[self.rows.classes]

    def feature_places(self) -> list[int]:
        return [place for place in range(self.table.shape[1]) if place != self.group_place]

    def take(self, rows: np.ndarray) -> Any:
        return take_rows(self.table, self.used[rows])

    def folds(self, n_folds: int, rng: np.random.Generator) -> np.ndarray:
        if self.rows.n_units < n_folds:
            raise InputError(f"There are only {self.rows.n_units} rows or groups for {n_folds} folds. Use fewer folds.")
        return self.rows.stratified_folds(n_folds, rng)

    def fit(self, model: Any, rows: np.ndarray, X: Any = None) -> Any:
        """A copy of the model, fitted to some rows. `X` may stand in for their features."""
        target: Any = self.labels.order[self.true[rows]]
        if getattr(last_step(model), "takes_ordered_classes", False):
            # The order is passed on, so that a part without some class keeps the distances between the others.
            target = pd.Categorical.from_codes(self.true[rows], self.labels.order, ordered=True)
        given = {"sample_weight": self.sample_weight, "groups": self.groups}
        arguments = _routed(model, {name: values[rows] for name, values in given.items() if values is not None})
        if self.sample_weight is not None and not any(name.endswith("sample_weight") for name in arguments):
            raise InputError(f"{type(last_step(model)).__name__} takes no sample_weight. Leave the weights out.")
        return clone(model).fit(self.take(rows) if X is None else X, target, **arguments)

    def spread(self, fitted: Any, probabilities: Any) -> np.ndarray:
        """A model's probabilities, with a column for each level, in order."""
        places = place_in(self.labels.order, np.asarray(fitted.classes_))
        return spread_over(np.asarray(to_host(probabilities)), places, len(self.labels.order))


def _routed(estimator: Any, given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        steps = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
        return {f"{name}__{key}": value for name, step in steps for key, value in _routed(step, given).items()}
    if _is_search(estimator):
        return _routed(estimator.estimator, given) | {name: given[name] for name in given if name == "groups"}
    return {name: value for name, value in given.items() if has_fit_parameter(last_step(estimator), name)}


def read_study(models: list[Any], X: Any, y: Any, sample_weight: Any, groups: Any, class_order: Any = None) -> Study:
    """The first of gpuforest's own models says how to read the examples."""
    values, own_order = as_vector(y)
    readings = [step.reading() for step in map(last_step, models) if isinstance(step, Model)]
    has_order = class_order is not None or own_order is not None or values.dtype.kind in "iuf"
    reading = readings[0] if readings else Reading(ordinal=has_order, merge_copies=True)
    reading = reading._replace(class_weight=None, ordinal=reading.ordinal or class_order is not None)
    reading = reading if class_order is None else reading._replace(class_order=class_order)
    is_documents = isinstance(X, list | pd.Series) and isinstance(next(iter(X), None), str)
    table, group_place = np.asarray(X, object) if is_documents else as_table(X), None
    if reading.group_column is not None:
        _, own_groups, group_place = split_off_groups(table, reading.group_column)
        groups = own_groups if groups is None else groups
    examples = _read_examples(table, y, sample_weight, groups, reading, is_ours=isinstance(models[0], Model))
    used = np.flatnonzero(examples.sources >= 0)
    own, weights = examples.sources[used], row_weights(sample_weight, len(values))[used]
    return Study(
        table,
        used,
        examples.labels,
        Rows(examples.rows.classes[own], weights, examples.rows.units[own]),
        reading.ordinal,
        None if sample_weight is None else np.asarray(to_host(sample_weight), np.float64)[used],
        None if groups is None else as_vector(groups, "groups")[0][used],
        group_place,
    )


def _read_examples(table: Any, y: Any, sample_weight: Any, groups: Any, reading: Reading, is_ours: bool) -> Examples:
    """The features serve only to find copies, and another estimator may read columns that gpuforest cannot."""
    try:
        return read_examples(table, y, sample_weight, groups, reading)
    except InputError:
        if is_ours:
            raise
    if table.shape[0] != len(as_vector(y)[0]):
        raise InputError(f"{option('X')} and {option('y')} need one entry for each row.")
    return read_examples(
        np.arange(table.shape[0])[:, None], y, sample_weight, groups, reading._replace(group_column=None)
    )


def for_refitting(model: Any, **unneeded: Any) -> Any:
    """A copy that skips what its predictions do not depend on."""
    if not isinstance(model, Model):
        return model
    skipped = {"outcome_shuffles": 0, "checkpoint": None, **unneeded}
    return clone(model).set_params(
        **{name: value for name, value in skipped.items() if name in model.get_params(False)}
    )


@contextmanager
def in_parts() -> Iterator[None]:
    """A part of the rows lacks some levels, and may go unguided, as a matter of course."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnseenLevelWarning)
        warnings.simplefilter("ignore", UnguidedWarning)
        yield
