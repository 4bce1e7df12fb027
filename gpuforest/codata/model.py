"""The co-data model: an additive regression of the base forest's use of each feature on its co-data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.sparse import coo_array
from scipy.special import expit, logit, xlog1py, xlogy

from gpuforest.codata.sources import Source
from gpuforest.codata.splines import SHAPES, interpolate, make_spline
from gpuforest.common.errors import InputError

MIN_MISSING_FOR_INDICATOR = 10
# Gives collinear sources, and categories without a split, a finite solution; too small to move any other fit.
_RIDGE = 1e-10
_MAX_STEPS = 50
_SMOOTHING_STEPS = 5
_CURVE_POINTS = 100


@dataclass(frozen=True, eq=False)
class CoDataModel:
    """A fitted co-data model.

    `probabilities` has shape (n_features,) and sums to 1. `curves` maps each source's name to a table of
    `value` and `effect`: its term on the scale of the link, centred over the features. A last row whose value
    is missing gives the effect of missing co-data, where that has an indicator.
    """

    probabilities: np.ndarray
    curves: dict[str, pd.DataFrame]


class Term(NamedTuple):
    """The columns `table[codes]` of a design matrix, which is never formed."""

    table: np.ndarray  # (n_groups, n_columns)
    codes: np.ndarray  # (n_rows,)
    bounded: np.ndarray | bool = False  # which coefficients must be non-negative
    bends: np.ndarray | None = None  # the roughness is |bends @ coefficients|²


class Response(NamedTuple):
    """The response in rows that each stand for `counts` features with the same co-data."""

    family: str
    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray  # sums of squares about the means

    def overall_mean(self) -> float:
        return float(self.counts @ self.means / self.counts.sum())

    def fitted(self, linear: np.ndarray) -> np.ndarray:
        return np.clip(expit(linear), 1e-100, 1 - 1e-15) if self.family == "binomial" else linear

    def variance(self, fitted: np.ndarray) -> np.ndarray:
        return fitted * (1 - fitted) if self.family == "binomial" else np.ones_like(fitted)

    def deviance(self, fitted: np.ndarray | float) -> float:
        """The deviance, up to a constant."""
        if self.family == "binomial":
            return float(-2 * self.counts @ (xlogy(self.means, fitted) + xlog1py(1 - self.means, -fitted)))
        return float(self.counts @ (self.means - fitted) ** 2)

    def dispersion(self, fitted: np.ndarray, n_parameters: int) -> float:
        """Pearson's estimate, kept positive so that a perfect fit has finite statistics."""
        squares = self.scatter + self.counts * (self.means - fitted) ** 2
        pearson = np.sum(squares / np.maximum(self.variance(fitted), 1e-100))
        return max(float(pearson), 1e-20) / max(self.counts.sum() - n_parameters, 1)


class Fit(NamedTuple):
    fitted: np.ndarray  # (n_rows,)
    coefficients: list[np.ndarray]  # per term
    information: np.ndarray  # penalised; the intercept comes first


def fit_codata_model(sources: Sequence[Source], usage: np.ndarray, family: str) -> CoDataModel:
    """Regress `usage`, of shape (n_features,), on the sources.

    Family "binomial" takes split counts and fits a quasi-binomial logit model of their shares. Family
    "gaussian" takes importances and fits them linearly; negative fitted values count as zero. With nothing
    to learn from, every feature gets the same probability.
    """
    target = scale_usage(sources, usage, family)
    terms = {source.name: term for source in sources if (term := _make_term(source)) is not None}
    fitted, effects = np.ones(len(target)), {}
    if terms and np.ptp(target) > 0:
        response = Response(family, np.ones(len(target)), target, np.zeros(len(target)))
        fit = fit_terms(list(terms.values()), response)
        effects = {name: terms[name].table @ own for name, own in zip(terms, fit.coefficients, strict=True)}
        if fit.fitted.max() > 0:
            fitted = np.maximum(fit.fitted, 0)
    curves = {source.name: _make_curve(source, effects.get(source.name)) for source in sources}
    return CoDataModel(fitted / fitted.sum(), curves)


def scale_usage(sources: Sequence[Source], usage: np.ndarray, family: str) -> np.ndarray:
    """Check the usage and return it as the response: shares of the splits, or importances within ±1."""
    if family not in ("binomial", "gaussian"):
        raise InputError(f"Unknown family {family!r}. Use 'binomial' for counts or 'gaussian' for importances.")
    usage = np.asarray(usage, dtype=float)
    if usage.ndim != 1 or any(len(source.values) != len(usage) for source in sources):
        raise InputError(f"usage has shape {usage.shape}. Give one value per row of the co-data.")
    if not np.isfinite(usage).all():
        raise InputError("usage holds NaN or infinity. Give unused features a usage of 0.")
    if family == "binomial" and (usage < 0).any():
        raise InputError("Split counts cannot be negative. For importances, use family='gaussian'.")
    return usage / ((usage.sum() if family == "binomial" else np.abs(usage).max()) or 1.0)


def standardise(points: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give two or more distinct points mean 0 and variance 1 over the features."""
    points = points / np.abs(points).max()
    points = points - np.average(points, weights=counts)
    return points / np.sqrt(np.average(points**2, weights=counts))


def _make_term(source: Source) -> Term | None:
    """Return the source's columns, whose last group is the missing values; None if they would be constant."""
    codes, points, counts, knots = source.grid
    if not len(points):
        return None
    n_missing, shares = len(codes) - counts.sum(), counts / counts.sum()
    bounded, bends = None, None
    if len(points) == 1:
        table = np.empty((2, 0))
    elif source.relation == "categorical":
        table = np.vstack([np.eye(len(points)), shares])
    elif source.relation in SHAPES:
        at_knots, bounded, bends = make_spline(knots, source.relation)
        table = interpolate(np.append(points, shares @ points), knots, at_knots)
    else:
        table = np.append(standardise(points, counts), 0)[:, None]
    if n_missing >= MIN_MISSING_FOR_INDICATOR:
        table = np.column_stack([table, np.arange(len(table)) == len(points)])
        if bounded is not None and bends is not None:
            bounded, bends = np.append(bounded, False), np.pad(bends, ((0, 0), (0, 1)))
    if not table.size:
        return None
    table = table - np.append(counts, n_missing) @ table / len(codes)
    return Term(table, codes, False if bounded is None else bounded, bends)


def _make_curve(source: Source, effects: np.ndarray | None) -> pd.DataFrame:
    codes, points, counts, _ = source.grid
    if source.relation == "categorical":
        rows, values = np.arange(len(points)), list(source.categories)
    else:
        rows = np.linspace(0, len(points) - 1, min(len(points), _CURVE_POINTS - 1)).round().astype(int)
        values = points[rows].tolist()
    if len(codes) - counts.sum() >= MIN_MISSING_FOR_INDICATOR:
        rows, values = np.append(rows, len(points)), [*values, np.nan]
    return pd.DataFrame({"value": values, "effect": np.zeros(len(rows)) if effects is None else effects[rows]})


def fit_terms(terms: Sequence[Term], response: Response) -> Fit:
    """Fit an intercept and the terms by penalised Newton steps within the bounds."""
    edges = np.cumsum([1, *(term.table.shape[1] for term in terms)])
    spans = [slice(*pair) for pair in pairwise(edges)]
    bounded, coefficients = np.zeros(edges[-1], dtype=bool), np.zeros(edges[-1])
    bends = []
    for term, span in zip(terms, spans, strict=True):
        bounded[span] = term.bounded
        if term.bends is not None and len(term.bends):
            bends.append(np.pad(term.bends, ((0, 0), (span.start, edges[-1] - span.stop))))

    def predict(coefficients: np.ndarray) -> np.ndarray:
        parts = ((term.table @ coefficients[span])[term.codes] for term, span in zip(terms, spans, strict=True))
        return response.fitted(sum(parts, coefficients[0]))

    mean = response.overall_mean()
    coefficients[0] = logit(mean) if response.family == "binomial" else mean
    fitted = predict(coefficients)
    deviance = response.deviance(fitted)
    total_weight = response.counts @ response.variance(fitted)
    penalty = ridge = np.diag(np.r_[0, np.full(edges[-1] - 1, _RIDGE * total_weight)])
    smoothing = np.full(len(bends), total_weight)

    for step in range(_MAX_STEPS):
        gram = _cross_products(terms, spans, response.counts * response.variance(fitted))
        residuals = response.counts * (response.means - fitted)
        score = np.concatenate([[residuals.sum()], *(_project(term, residuals) for term in terms)])
        moments = gram @ coefficients + score
        # The smoothness is fixed after a few steps, so that the rest descend one convex objective.
        choosing = bool(bends) and step < _SMOOTHING_STEPS
        if choosing:
            dispersion = response.dispersion(fitted, 1 + len(terms))
            smoothing = _choose_smoothing(gram + ridge, moments, bends, smoothing, dispersion)
            penalty = ridge + _roughness(bends, smoothing)
        proposal = _solve_within_bounds(gram + penalty, moments, bounded)
        change = proposal - coefficients
        converged = change @ (gram + penalty) @ change < 1e-11 * total_weight
        objective = deviance + coefficients @ penalty @ coefficients
        for _ in range(40):
            fitted = predict(proposal)
            deviance = response.deviance(fitted)
            if converged or deviance + proposal @ penalty @ proposal <= objective:
                break
            proposal = (proposal + coefficients) / 2
        coefficients = proposal
        if converged:
            break
    return Fit(fitted, [coefficients[span] for span in spans], gram + penalty)


def _project(term: Term, values: np.ndarray) -> np.ndarray:
    return np.bincount(term.codes, values, len(term.table)) @ term.table


def _cross_products(terms: Sequence[Term], spans: Sequence[slice], weights: np.ndarray) -> np.ndarray:
    """Return XᵀWX, from the weights summed by group."""
    gram = np.empty((spans[-1].stop, spans[-1].stop))
    gram[0, 0] = weights.sum()
    for term, span in zip(terms, spans, strict=True):
        totals = np.bincount(term.codes, weights, len(term.table))
        gram[0, span] = gram[span, 0] = totals @ term.table
        gram[span, span] = (term.table.T * totals) @ term.table
    by_width = sorted(zip(terms, spans, strict=True), key=lambda pair: pair[0].table.shape[1])
    for (narrow, columns), (wide, rows) in combinations(by_width, 2):
        joint = coo_array((weights, (wide.codes, narrow.codes)), shape=(len(wide.table), len(narrow.table)))
        gram[rows, columns] = wide.table.T @ (joint @ narrow.table).reshape(len(wide.table), -1)
        gram[columns, rows] = gram[rows, columns].T
    return gram


def _roughness(bends: Sequence[np.ndarray], smoothing: np.ndarray) -> np.ndarray:
    scaled = np.vstack([np.sqrt(weight) * own for weight, own in zip(smoothing, bends, strict=True)])
    return scaled.T @ scaled


def _choose_smoothing(
    gram: np.ndarray,
    moments: np.ndarray,
    bends: Sequence[np.ndarray],
    smoothing: np.ndarray,
    dispersion: float,
) -> np.ndarray:
    """Raise the restricted likelihood of the working model by Fellner–Schall updates.

    The bounds are left out: with them the criterion jumps whenever a coefficient reaches zero.
    """
    smoothing = smoothing.copy()
    for _ in range(6):
        factor = cho_factor(gram + _roughness(bends, smoothing))
        coefficients = cho_solve(factor, moments)
        for index, own in enumerate(bends):
            freedom = len(own) - smoothing[index] * np.sum(own.T * cho_solve(factor, own.T))
            smoothing[index] = dispersion * max(freedom, 1e-8) / max(np.sum((own @ coefficients) ** 2), 1e-100)
        smoothing = np.clip(smoothing, 1e-8 * gram[0, 0], 1e3 * gram[0, 0])
    return smoothing


def _solve_within_bounds(gram: np.ndarray, moments: np.ndarray, bounded: np.ndarray) -> np.ndarray:
    """Minimise βᵀGβ − 2mᵀβ subject to β[bounded] ≥ 0."""
    if not bounded.any():
        return np.linalg.solve(gram, moments)
    # With the free coefficients first, the factor's last block is a non-negative least-squares problem.
    order, n_free = np.argsort(bounded, kind="stable"), np.count_nonzero(~bounded)
    root = cholesky(gram[np.ix_(order, order)])
    target = solve_triangular(root, moments[order], trans="T")
    solution = np.empty(len(moments))
    solution[bounded] = nnls(root[n_free:, n_free:], target[n_free:], maxiter=100 * len(moments))[0]
    remainder = target[:n_free] - root[:n_free, n_free:] @ solution[bounded]
    solution[~bounded] = solve_triangular(root[:n_free, :n_free], remainder)
    return solution
