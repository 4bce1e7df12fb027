"""Simulated data for ordinal forests and co-data guided forests."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from gpuforest.common.errors import ParameterError

__all__ = ["OrdinalTruth", "make_codata", "make_ordinal"]

_N_INFLUENTIAL = 15
_N_BLOCKS = 6
_BLOCK_CORRELATION = 0.8
_REGIONS = ("body", "intergenic", "island", "promoter", "shore")

Seed = int | np.random.Generator | np.random.RandomState | None


@dataclass(frozen=True, eq=False)
class OrdinalTruth:
    """What `make_ordinal` made its data from."""

    influential: np.ndarray  # (n_features,) whether the coefficient is non-zero
    coefficients: np.ndarray  # (n_features,)
    latent: np.ndarray  # (n_samples,) the outcome before it was cut into classes, scaled to be standard normal
    class_widths: np.ndarray  # (n_classes,) the classes' probabilities


def make_ordinal(
    n_samples: int = 200,
    *,
    n_features: int = 65,
    n_classes: int = 5,
    widths: str | ArrayLike = "equal",
    correlated: bool = False,
    noise: float = 1.0,
    random_state: Seed = None,
    return_truth: bool = False,
) -> tuple[Any, ...]:
    """Simulate ordered classes, cut from a normal outcome that is linear in standard normal features.

    The first 15 features (or all, if there are fewer) are influential: a third each have the coefficients 1,
    0.75 and 0.5. The design follows the spirit of Hornung's (2020) simulation, but does not replicate it.

    Parameters
    ----------
    n_samples, n_features, n_classes : int
        The size of the data. A narrow class may be absent from a small sample.
    widths : "equal", "random" or array of shape (n_classes,)
        The classes' probabilities. Random ones are at least a fifth of an equal share; an array is scaled.
    correlated : bool
        Whether the features fall into blocks that correlate 0.8 within: feature j is in block j mod 6.
    noise : float
        The standard deviation of the error that is added to X @ coefficients.
    random_state : int, Generator, RandomState or None
    return_truth : bool
        Whether to return an `OrdinalTruth` too.

    Returns
    -------
    X : array of shape (n_samples, n_features)
    y : array of shape (n_samples,), with the classes 0 to n_classes − 1
    truth : OrdinalTruth, only if `return_truth`
    """
    _check_sizes(n_samples, n_features, n_classes)
    _check_non_negative("noise", noise)
    rng = _make_generator(random_state)
    class_widths = _make_widths(widths, n_classes, rng)
    n_influential = min(_N_INFLUENTIAL, n_features)
    coefficients = np.zeros(n_features)
    coefficients[:n_influential] = 1 - 0.25 * (3 * np.arange(n_influential) // n_influential)

    X = rng.standard_normal((n_samples, n_features))
    variance = coefficients @ coefficients
    if correlated:
        X *= np.sqrt(1 - _BLOCK_CORRELATION)
        variance *= 1 - _BLOCK_CORRELATION
        for block in range(_N_BLOCKS):
            X[:, block::_N_BLOCKS] += np.sqrt(_BLOCK_CORRELATION) * rng.standard_normal((n_samples, 1))
            variance += _BLOCK_CORRELATION * coefficients[block::_N_BLOCKS].sum() ** 2
    latent = (X @ coefficients + noise * rng.standard_normal(n_samples)) / np.sqrt(variance + noise**2)
    y = np.searchsorted(ndtri(np.cumsum(class_widths)[:-1]), latent)
    if return_truth:
        return X, y, OrdinalTruth(coefficients != 0, coefficients, latent, class_widths)
    return X, y


def make_codata(
    n_samples: int = 100,
    *,
    n_features: int = 2000,
    n_classes: int = 2,
    n_informative: int | None = None,
    effect: float = 0.2,
    codata_strength: float = 2.5,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Simulate many features, a few of them weakly informative, and co-data that hints at which.

    Each call draws its own informative features, so split the rows of one call into training and test sets.

    Parameters
    ----------
    n_samples, n_features, n_classes : int
        The size of the data. The classes are ordered, and as equal in size as they can be.
    n_informative : int, optional
        How many features depend on the class. The default is 60, or a tenth of the features if that is fewer.
    effect : float
        How far an informative feature's mean moves, up or down, per standard deviation of the class number.
        Within a class every feature has variance 1.
    codata_strength : float
        The mean z score of an informative feature in the earlier studies. At 0 the co-data is useless.
    random_state : int, Generator, RandomState or None

    Returns
    -------
    X : array of shape (n_samples, n_features)
    y : array of shape (n_samples,), with the classes 0 to n_classes − 1
    codata : DataFrame with a row per feature
        `pval` is an earlier study's p-value, `in_list` says whether a smaller study listed the feature,
        and `region` is a category that carries no information.
    """
    _check_sizes(n_samples, n_features, n_classes)
    _check_non_negative("effect", effect)
    _check_non_negative("codata_strength", codata_strength)
    if n_informative is None:
        n_informative = min(60, max(n_features // 10, 1))
    if not isinstance(n_informative, Integral) or not 0 <= n_informative <= n_features:
        raise ParameterError(f"n_informative must be an integer from 0 to {n_features}; got {n_informative!r}.")
    rng = _make_generator(random_state)
    informative = rng.choice(n_features, n_informative, replace=False)

    y = rng.permutation(np.arange(n_samples) % n_classes)
    classes = np.arange(n_classes)
    X = rng.standard_normal((n_samples, n_features))
    X[:, informative] += np.outer((y - classes.mean()) / classes.std(), rng.choice([-effect, effect], n_informative))

    z = rng.standard_normal((2, n_features))
    z[:, informative] += codata_strength * np.array([[1.0], [0.7]])
    region = pd.Categorical.from_codes(rng.integers(len(_REGIONS), size=n_features), _REGIONS)
    return (X, y, pd.DataFrame({"pval": 2 * ndtr(-np.abs(z[0])), "in_list": z[1] > ndtri(0.95), "region": region}))


def _make_widths(widths: str | ArrayLike, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    if isinstance(widths, str):
        if widths not in ("equal", "random"):
            raise ParameterError(f"widths must be 'equal', 'random' or a share for each class; got {widths!r}.")
        equal = np.full(n_classes, 1 / n_classes)
        return equal if widths == "equal" else 0.2 * equal + 0.8 * rng.dirichlet(np.ones(n_classes))
    shares = np.asarray(widths, dtype=float)
    if shares.shape != (n_classes,):
        raise ParameterError(f"widths has shape {shares.shape}, but n_classes={n_classes}. Give one share per class.")
    if not np.all(np.isfinite(shares) & (shares > 0)):
        raise ParameterError(f"widths must all be positive and finite; got {widths!r}.")
    return shares / shares.sum()


def _make_generator(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    return np.random.default_rng(random_state)


def _check_sizes(n_samples: int, n_features: int, n_classes: int) -> None:
    for name, size, least in (("n_samples", n_samples, 1), ("n_features", n_features, 1), ("n_classes", n_classes, 2)):
        if not isinstance(size, Integral) or size < least:
            raise ParameterError(f"{name} must be an integer of at least {least}; got {size!r}.")


def _check_non_negative(name: str, value: float) -> None:
    if not isinstance(value, Real) or not 0 <= value < np.inf:
        raise ParameterError(f"{name} must be a finite number of at least 0; got {value!r}.")
