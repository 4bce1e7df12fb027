"""Test each co-data source alone, on the features for which it is not missing."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from gpuforest.codata.model import Response, Term, fit_terms, scale_usage, standardise
from gpuforest.codata.sources import Source
from gpuforest.codata.splines import SHAPES, knot_positions
from gpuforest.common.errors import InputError


class _Result(NamedTuple):
    statistic: float
    evidence: float  # the statistic, turned so that larger is stronger
    p_value: float


_UNTESTABLE = _Result(np.nan, 0.0, 1.0)


def screen(sources: Sequence[Source], usage: np.ndarray, family: str, alpha: float = 0.05) -> pd.DataFrame:
    """Return a row per source: its relation, statistic and p-value, and whether it is kept (p ≤ alpha).

    The statistic is F for categorical and smooth sources, and otherwise the t of a linear term (one-sided if
    the relation is monotone) or, if it is only convex or concave, of a quadratic term (one-sided). A source
    that cannot be tested, such as a constant one, has the statistic NaN and is never kept.
    """
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha is a significance level and must lie between 0 and 1; got {alpha!r}.")
    results = _test_all(sources, usage, family)
    statistic, _, p_value = results.T
    return pd.DataFrame(
        {
            "relation": [source.relation for source in sources],
            "statistic": statistic,
            "p_value": p_value,
            "kept": (p_value <= alpha) & ~np.isnan(statistic),
        },
        index=pd.Index([source.name for source in sources], name="source"),
    )


def statistics(sources: Sequence[Source], usage: np.ndarray, family: str) -> np.ndarray:
    """Return each source's evidence, finite and larger when stronger. It is not comparable across sources."""
    return _test_all(sources, usage, family)[:, 1]


def codata_permutation_p_values(
    sources: Sequence[Source], usage: np.ndarray, family: str, n_permutations: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each source's p-value against co-data that is shuffled over the features."""
    if not isinstance(n_permutations, Integral) or n_permutations < 1:
        raise InputError(f"n_permutations must be a positive integer; got {n_permutations!r}.")
    observed = statistics(sources, usage, family)
    # Sums taken in another order must still tie.
    threshold = observed - 1e-7 * (1 + np.abs(observed))
    as_strong = np.ones(len(sources))
    for _ in range(n_permutations):
        # Shuffling the usage instead comes to the same, and keeps the sources' groups.
        as_strong += statistics(sources, rng.permutation(usage), family) >= threshold
    return as_strong / (n_permutations + 1)


def _test_all(sources: Sequence[Source], usage: np.ndarray, family: str) -> np.ndarray:
    target = scale_usage(sources, usage, family)
    return np.array([_test(source, target, family) for source in sources]).reshape(len(sources), 3)


def _test(source: Source, target: np.ndarray, family: str) -> _Result:
    codes, points, counts, knots = source.grid
    present = codes < len(points)
    codes, target = codes[present], target[present]
    if len(points) < 2 or np.ptp(target) == 0:
        return _UNTESTABLE
    means = np.bincount(codes, target) / counts
    response = Response(family, counts, means, np.bincount(codes, (target - means[codes]) ** 2))

    if source.relation == "categorical":
        return _f_test(response, means, len(points))
    if source.relation == "smooth":
        # On the knots' scale, which is close to normal scores, a cubic can follow either tail.
        term = _polynomial(knot_positions(points, knots), counts, min(3, len(points) - 1))
        return _f_test(response, fit_terms([term], response).fitted, term.table.shape[1] + 1)
    slope, curvature = SHAPES.get(source.relation, (0, 0))
    if curvature and not slope and len(points) > 2:
        return _t_test(response, _polynomial(points, counts, 2), curvature)
    return _t_test(response, _polynomial(points, counts, 1), slope)


def _polynomial(points: np.ndarray, counts: np.ndarray, degree: int) -> Term:
    powers = np.vander(standardise(points, counts), degree + 1, increasing=True)
    return Term(powers[:, 1:], np.arange(len(points)))


def _f_test(response: Response, fitted: np.ndarray, n_parameters: int) -> _Result:
    """Analysis of deviance against a constant."""
    freedom = response.counts.sum() - n_parameters
    if freedom < 1:
        return _UNTESTABLE
    gain = max(response.deviance(response.overall_mean()) - response.deviance(fitted), 0)
    f = gain / (n_parameters - 1) / response.dispersion(fitted, n_parameters)
    return _Result(f, f, fdtrc(n_parameters - 1, freedom, f))


def _t_test(response: Response, term: Term, sign: int) -> _Result:
    """Test the term's last coefficient; against the given sign, or two-sided if that is 0."""
    n_parameters = term.table.shape[1] + 1
    freedom = response.counts.sum() - n_parameters
    if freedom < 1:
        return _UNTESTABLE
    fit = fit_terms([term], response)
    coefficient, dispersion = fit.coefficients[0][-1], response.dispersion(fit.fitted, n_parameters)
    if response.family == "binomial" and fit.fitted.min() < 1e-4 * response.overall_mean():
        # Where a group has no splits, Wald's t tends to 0 as the evidence grows. The deviance does not.
        reduced = fit_terms([term._replace(table=term.table[:, :-1])], response)
        gain = max(response.deviance(reduced.fitted) - response.deviance(fit.fitted), 0)
        t = np.sign(coefficient) * np.sqrt(gain / dispersion)
    else:
        t = coefficient / np.sqrt(dispersion * np.linalg.inv(fit.information)[-1, -1])
    evidence = sign * t if sign else abs(t)
    return _Result(t, evidence, stdtr(freedom, -evidence) * (1 if sign else 2))
