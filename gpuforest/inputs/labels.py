"""The target: its classes and their order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from gpuforest.common.arrays import to_host
from gpuforest.common.limits import MAX_CLASSES, check_size
from gpuforest.inputs import listed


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


def as_vector(y: Any, name: str = "y") -> tuple[np.ndarray, Any]:
    """The values of any kind of column, and its levels if it is an ordered categorical."""
    y = to_host(y)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(getattr(y, "dtype", None), pd.ArrowDtype):  # a dictionary becomes a categorical
        y = pa.array(y).to_pandas()
    order = y.dtype.categories if getattr(getattr(y, "dtype", None), "ordered", False) else None
    # As an object array, a list keeps a NaN among its texts from becoming the text "nan".
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.ndim != 1:
        if values.shape[1:] != (1,):
            raise ValueError(f"{name} should be a 1d array with one value for each row, but has shape {values.shape}.")
        values = column_or_1d(values, warn=True)
    if len(missing := np.flatnonzero(pd.isna(values))):
        raise ValueError(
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
        raise ValueError(f"Unknown label type: {name} mixes numbers and text. Convert it to one of them.")
    return values


def resolve_order(found: np.ndarray, class_order: Any, needs_order: bool = True) -> np.ndarray:
    """All levels, lowest first, given the distinct labels that were found."""
    if class_order is None:
        is_text = isinstance(found[0], str | bytes)
        if is_text and needs_order and len(found) > 2:
            raise ValueError(
                f"The labels {listed(found)} are text, so their order is unknown. Pass class_order=[...] with "
                "the labels from lowest to highest, or make y an ordered categorical."
            )
        return np.sort(found)
    if isinstance(class_order, str | set | frozenset | dict):
        raise ValueError(f"class_order must list the labels from lowest to highest, not be {class_order!r}.")
    order = as_vector(list(to_host(class_order)), "class_order")[0]
    if not pd.Index(order).is_unique:
        raise ValueError(f"class_order lists a label twice: {listed(order)}. List each once, lowest first.")
    check_size("levels in the class order", len(order), MAX_CLASSES, "Merge neighbouring classes.")
    if len(unknown := found[place_in(order, found) < 0]):
        hint = "Add them to it, or correct them."
        if found.dtype.kind in "iu" and found.min() == 0 and found.max() < len(order):
            hint = (
                "They look like the codes 0, 1, ... that cross_val_predict and scikit-learn's stacking, voting "
                "and bagging put in place of labels, in sorted order. With those, use integer labels that "
                "rise with the class, and leave class_order out."
            )
        raise ValueError(f"The labels {listed(unknown)} are not in class_order ({listed(order)}). {hint}")
    return order


def place_in(order: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place in `order`, or -1."""
    codes, distinct = pd.factorize(values)
    places = {label: place for place, label in enumerate(order.tolist())}
    return np.array([places.get(label, -1) for label in distinct.tolist()], np.int64)[codes]


def read_labels(values: np.ndarray, class_order: Any, needs_order: bool) -> tuple[Labels, np.ndarray]:
    """The labels, and each row's class number among the observed ones."""
    found = pd.unique(values).astype(values.dtype)
    if values.dtype.kind in "fc" and not np.isfinite(found).all():
        raise ValueError("y contains infinity. Drop those rows, or give them a finite label.")
    if values.dtype.kind in "fc" and class_order is None and 2 * len(found) > len(values) and (found % 1).any():
        raise ValueError("Unknown label type: y is continuous. Cut it into classes, with pandas.qcut for example.")
    check_size("classes in y", len(found), MAX_CLASSES, "Merge neighbouring classes, with pandas.qcut for example.")
    if len(found) < 2:
        raise ValueError(f"y has only one class ({listed(found)}). Fitting needs rows from two or more classes.")
    order = resolve_order(found, class_order, needs_order)
    positions, classes = np.unique(place_in(order, values), return_inverse=True)
    return Labels(order, positions), classes.astype(np.uint8)
