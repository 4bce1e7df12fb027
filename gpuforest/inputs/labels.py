"""The target: its classes and their order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError, advice, listed, option
from gpuforest.common.limits import MAX_CLASSES, check_size
from gpuforest.inputs.spelling import Vocabulary, case_twins, merge_spellings

_CUT = ", with pandas.qcut for example"


@dataclass(frozen=True, eq=False)
class Labels:
    order: np.ndarray  # every level, lowest first, observed or not
    positions: np.ndarray  # the places in `order` of the observed classes, ascending

    @property
    def observed(self) -> np.ndarray:
        """The classes as the forest numbers them."""
        return self.order[self.positions]

    @property
    def sorting(self) -> np.ndarray:
        """Puts the observed classes into scikit-learn's sorted order."""
        return np.argsort(self.observed, kind="stable")

    @property
    def sorted(self) -> np.ndarray:
        return self.observed[self.sorting]


def as_vector(y: Any, name: str = "y") -> tuple[np.ndarray, Any]:
    """The values of any kind of column, and its levels if it is an ordered categorical."""
    y, name = to_host(y), option(name)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(getattr(y, "dtype", None), pd.ArrowDtype):  # a dictionary becomes a categorical
        y = pa.array(y).to_pandas()
    order = y.dtype.categories if getattr(getattr(y, "dtype", None), "ordered", False) else None
    # As an object array, a list keeps a NaN among its texts from becoming the text "nan".
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.ndim != 1:
        if values.shape[1:] != (1,):
            raise InputError(f"{name} should be a 1d array with one value for each row, but has shape {values.shape}.")
        values = column_or_1d(values, warn=True)
    if len(missing := np.flatnonzero(pd.isna(values))):
        raise InputError(
            f"{name} contains NaN or another missing value, at position {listed(missing)}. "
            "Drop those rows or fill them in."
        )
    return _plain(values, name), order


def _plain(values: np.ndarray, name: str) -> np.ndarray:
    """Give an object array of numbers a numeric type, and refuse a mix of numbers and text."""
    if values.dtype.kind == "M":  # NumPy's dates turn into integers or datetimes, by their unit
        return pd.Index(values).to_numpy(object)
    if values.dtype != object:
        return values
    kind = pd.api.types.infer_dtype(values)
    if kind in ("integer", "floating", "mixed-integer-float", "boolean"):
        return np.array(values.tolist())
    if kind.startswith("mixed"):
        raise InputError(f"Unknown label type: {name} mixes numbers and text. Convert it to one of them.")
    return values


def distinct_labels(values: np.ndarray) -> np.ndarray:
    """Each label once, in its commonest spelling."""
    codes, found = pd.factorize(values)
    if isinstance(found[0], str):
        found = np.array(merge_spellings(found[np.argsort(-np.bincount(codes), kind="stable")])[0], dtype=object)
    return found.astype(values.dtype)


def resolve_order(found: np.ndarray, class_order: Any, needs_order: bool = True) -> np.ndarray:
    """All levels, lowest first, given the distinct labels that were found."""
    name = option("class_order")
    if class_order is None:
        _refuse_case_twins(found)
        if isinstance(found[0], str | bytes) and needs_order and len(found) > 2:
            raise InputError(
                f"The labels {listed(found)} are text, so their order is unknown. Pass {name}{advice('=[...]')} with "
                f"the labels from lowest to highest{advice(', or make y an ordered categorical')}."
            )
        return np.sort(found)
    if isinstance(class_order, str | set | frozenset | dict):
        raise InputError(f"{name} must list the labels from lowest to highest, not be {class_order!r}.")
    order = as_vector(list(to_host(class_order)), "class_order")[0]
    if not len(order) or len(distinct_labels(order)) < len(order):
        raise InputError(f"{name} lists a label twice, or none: {listed(order)}. List each once, lowest first.")
    check_size("levels in the class order", len(order), MAX_CLASSES, "Merge neighbouring classes.")
    if len(unknown := found[place_in(order, found) < 0]):
        hint = "Add them to it, or correct them."
        if found.dtype.kind in "iu" and found.min() == 0 and found.max() < len(order):
            hint = (
                "They look like the codes 0, 1, ... that cross_val_predict and scikit-learn's stacking, voting "
                "and bagging put in place of labels, in sorted order. With those, use integer labels that "
                "rise with the class, and leave class_order out."
            )
        raise InputError(f"The labels {listed(unknown)} are not in {name} ({listed(order)}). {hint}")
    return order


def _refuse_case_twins(labels: np.ndarray) -> None:
    if twins := case_twins(label for label in labels.tolist() if isinstance(label, str)):
        raise InputError(
            f"The labels {listed(twins)} differ only in case. Spell them alike or, if they are different classes, "
            f"list each in {option('class_order')}."
        )


def place_in(order: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place in `order`, or -1."""
    codes, distinct = pd.factorize(values)
    known, labels = order.tolist(), distinct.tolist()
    if all(isinstance(label, str) for label in known + labels):
        return Vocabulary(known).find(labels)[codes]
    places = {label: place for place, label in enumerate(known)}
    return np.array([places.get(label, -1) for label in labels], np.int64)[codes]


def by_label(given: Mapping[Any, Any], labels: Labels, name: str, default: float) -> list[Any]:
    """A mapping's value for each observed class."""
    keys = np.fromiter(given, object)
    places = place_in(labels.order, keys)
    if (places < 0).any():
        raise InputError(
            f"{option(name)} names {listed(keys[places < 0])}, but the classes are {listed(labels.order)}."
        )
    by_place = dict(zip(places.tolist(), given.values(), strict=True))
    return [by_place.get(place, default) for place in labels.positions.tolist()]


def read_labels(values: np.ndarray, class_order: Any, needs_order: bool) -> tuple[Labels, np.ndarray]:
    """The labels, and each row's class number among the observed ones."""
    found, name = distinct_labels(values), option("y")
    if values.dtype.kind in "fc" and not np.isfinite(found).all():
        raise InputError(f"{name} contains infinity. Drop those rows, or give them a finite label.")
    if values.dtype.kind in "fc" and class_order is None and 2 * len(found) > len(values) and (found % 1).any():
        raise InputError(f"Unknown label type: {name} is continuous. Cut it into classes{advice(_CUT)}.")
    check_size(f"classes in {name}", len(found), MAX_CLASSES, f"Merge neighbouring classes{advice(_CUT)}.")
    if len(found) < 2:
        raise InputError(f"{name} has only one class ({listed(found)}). Fitting needs rows from two or more classes.")
    order = resolve_order(found, class_order, needs_order)
    places = place_in(order, found)
    _refuse_case_twins(found[np.bincount(places)[places] > 1])
    positions = np.sort(places)
    return Labels(order, positions), np.searchsorted(positions, place_in(order, values)).astype(np.uint8)
