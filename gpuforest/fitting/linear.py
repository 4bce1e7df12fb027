"""Fits the linear score, a second opinion for the calibration.

Trees are poor at adding up many small effects, which is what a ridge regression does best. Each feature has a straight
term. As far as the rows allow, it also has a curve, an effect for each well-filled level, and one for being missing.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gpuforest.backends.applying import sum_tables
from gpuforest.backends.device import as_matrix, map_arrays
from gpuforest.common.arrays import to_host
from gpuforest.fitting.ridge import cross_fit
from gpuforest.fitting.workspace import Workspace
from gpuforest.inputs.encoder import Encoder
from gpuforest.model.linear import LinearScore, places_of, table_starts
from gpuforest.model.scale import latent_scale

N_FOLDS = 10
# Past these, rows and features are sampled, so one more of either changes little.
MOST_ROWS, MOST_FEATURES = 20_000, 50_000
MOST_PRODUCTS = 2e10  # rows × terms × the lesser of the two
MOST_KNOTS, MOST_EXTRA_TERMS = 6, 400
ROWS_PER_EXTRA_TERM = 30  # with fewer, the extra terms are penalised more than the straight ones
ONE = 1 << 24


class FittedScore(NamedTuple):
    score: LinearScore
    held_out: np.ndarray  # each training row's score from the folds that do not hold it


class _Terms(NamedTuple):
    """Functions of the codes. Each is centred, and laid out as a table of `LinearScore` is."""

    straight: np.ndarray  # all the features' tables
    extra: dict[int, np.ndarray]  # (places, terms) for some of the tables


def fit_linear_score(workspace: Workspace) -> FittedScore | None:
    """None if no feature varies, or the rows cannot be held out."""
    data, device, rng = workspace.data, workspace.engine.device, workspace.plan.seeds.rng("linear")
    rows, chances, n_bins = data.rows, workspace.plan.feature_weights, data.encoder.n_bins
    features = np.flatnonzero((chances > 0) & (n_bins + data.has_missing > 1))
    if len(features) > MOST_FEATURES:
        features = np.sort(
            features[np.argsort(rng.exponential(size=len(features)) / chances[features])[:MOST_FEATURES]]
        )
    n_terms, folds = len(features) + MOST_EXTRA_TERMS, rows.folds(N_FOLDS, rng)
    n_fitted = min(len(rows), max(MOST_ROWS, len(rows) // 20))
    n_fitted = int(min(n_fitted, max(MOST_PRODUCTS / n_terms**2, np.sqrt(MOST_PRODUCTS / n_terms))))
    fitted = np.sort(rng.choice(len(rows), n_fitted, replace=False))
    fitted = fitted[np.argsort(folds[fitted], kind="stable")]
    present, own_folds = np.unique(folds[fitted], return_inverse=True)
    if len(present) < 2 or not len(features):
        return None
    places = places_of(np.ascontiguousarray(to_host(as_matrix(data.codes)[fitted].T[features])))
    starts = table_starts(n_bins[features])
    # A heavier feature is penalised less.
    terms = _make_terms(data.encoder, features, starts, places, np.sqrt(chances[features] / chances[features].mean()))
    design, targets = _design(terms, starts, places), latent_scale(rows.class_shares())[0][rows.classes[fitted]]
    by_fold = cross_fit(design, targets, rows.weights[fitted], own_folds)

    def score_of(coefficients: np.ndarray) -> LinearScore:
        return LinearScore(features, starts, np.rint(_tables(terms, starts, coefficients) * ONE).astype(np.int64), ONE)

    held_out, is_other = np.empty(len(rows)), np.ones(len(rows), bool)
    held_out[fitted] = (design @ by_fold.T.astype(design.dtype))[np.arange(n_fitted), own_folds]
    is_other[fitted] = False
    for fold in np.flatnonzero(np.bincount(folds[is_other])):
        others = np.flatnonzero(is_other & (folds == fold))
        own = by_fold[np.searchsorted(present, fold)] if fold in present else by_fold.mean(axis=0)
        held_out[others] = sum_tables(device, data.codes_of(others), map_arrays(device.put, score_of(own).tables)) / ONE
    return FittedScore(score_of(by_fold.mean(axis=0)), held_out)


def _make_terms(
    encoder: Encoder, features: np.ndarray, starts: np.ndarray, places: np.ndarray, stretch: np.ndarray
) -> _Terms:
    n_features, n_rows = places.shape
    firsts, sizes = starts[:-1], np.diff(starts)
    counts = np.concatenate([np.bincount(own, minlength=size) for own, size in zip(places, sizes, strict=True)])
    filled = counts.astype(np.float64)
    filled[firsts] = 0

    def sums(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, firsts)

    n_filled = np.maximum(sums(filled), 1)
    shares, quantiles = filled / n_filled.repeat(sizes), np.cumsum(filled)
    quantiles = (quantiles - quantiles[firsts].repeat(sizes) - filled / 2) / n_filled.repeat(sizes)

    def standard(values: np.ndarray) -> np.ndarray:
        values = values - sums(values * shares).repeat(sizes)
        return values / (np.sqrt(sums(values * values * shares)) + 1e-9).repeat(sizes)

    # Halfway between a value, which suits linear effects, and its normal score, which is safe if it is skewed.
    normal = standard(ndtri(quantiles.clip(1e-4, 1 - 1e-4)))
    is_text = np.isin(features, list(encoder.rankings))
    values = standard(_trimmed_values(encoder, features, starts, quantiles))
    straight = standard(normal + values * ~is_text.repeat(sizes)) * stretch.repeat(sizes)
    straight[firsts] = 0

    n_knots, extra = min(MOST_KNOTS, min(MOST_EXTRA_TERMS, n_rows // 2) // n_features), {}
    for table in range(n_features * (n_knots > 0)):
        own = slice(starts[table], starts[table + 1])
        if (found := _extra_terms(counts[own], quantiles[own], is_text[table], n_knots)).size:
            extra[table] = found * stretch[table]
    n_extra = sum(found.shape[1] for found in extra.values())
    scale = 1.5 * np.sqrt(n_rows / (n_rows + ROWS_PER_EXTRA_TERM * n_extra))
    return _Terms(straight, {table: found * scale for table, found in extra.items()})


def _trimmed_values(encoder: Encoder, features: np.ndarray, starts: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """A value for each code, from the edges around it, scaled to [0, 1]. The outer 1% are clipped."""
    firsts, sizes = starts[:-1], np.diff(starts)
    lowest = np.add.reduceat(quantiles < 0.01, firsts, dtype=np.int64) - 1
    highest = np.add.reduceat(quantiles <= 0.99, firsts, dtype=np.int64) - 2
    codes = np.arange(starts[-1]) - (firsts + 1).repeat(sizes)
    codes = np.minimum(np.maximum(codes, lowest.repeat(sizes)), highest.repeat(sizes))
    # The first and last bins are taken to be as wide as their neighbours.
    below = np.maximum(np.minimum(codes - 1, (sizes - 4).repeat(sizes)), 0)
    places = encoder.edge_starts[features].repeat(sizes) + below
    low, high = (encoder.edge_values.take(places + step, mode="clip").clip(-1e300, 1e300) for step in (0, 1))
    values = np.where((sizes > 3).repeat(sizes), low + (high - low) * (codes - below - 0.5), codes)
    values -= values[firsts].repeat(sizes)
    return values / np.maximum(np.maximum.reduceat(np.abs(values), firsts), 1e-300).repeat(sizes)


def _extra_terms(counts: np.ndarray, quantiles: np.ndarray, is_text: bool, n_knots: int) -> np.ndarray:
    """One feature's (places, terms). The first place is that of a missing cell."""
    n_bins, n_rows, places = len(counts) - 1, counts.sum(), np.arange(len(counts))[:, None]
    terms = np.empty((len(counts), 0))
    if min(n_bins, n_knots) > 2 and is_text:
        commonest = 1 + np.argsort(-counts[1:], kind="stable")[: 4 * n_knots]
        terms = (places == commonest[counts[commonest] >= np.sqrt(n_rows) / 2]).astype(np.float64)
    elif min(n_bins, n_knots) > 2:
        along = places - 1 if n_bins <= n_knots else quantiles[:, None] * (n_knots - 1)
        terms = np.maximum(0, 1 - np.abs(along - np.arange(min(n_bins, n_knots))))
    terms = terms - counts[1:] @ terms[1:] / max(n_rows - counts[0], 1)
    terms[0] = 0
    return np.hstack([terms, (places == 0) - counts[0] / n_rows]) if counts[0] else terms


def _design(terms: _Terms, starts: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(rows, terms) in float32, the straight ones first."""
    n_features, n_rows = places.shape
    design = np.empty((n_rows, n_features + sum(own.shape[1] for own in terms.extra.values())), np.float32)
    straight, size, column = terms.straight.astype(np.float32), max(1, (1 << 18) // n_features), n_features
    for first in range(0, n_rows, size):
        design[first : first + size, :n_features] = straight[places[:, first : first + size].T + starts[:-1]]
    for table, own in terms.extra.items():
        design[:, column : column + own.shape[1]] = own.astype(np.float32).take(places[table], axis=0)
        column += own.shape[1]
    return design


def _tables(terms: _Terms, starts: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    column = len(starts) - 1
    values = terms.straight * coefficients[:column].repeat(np.diff(starts))
    for table, own in terms.extra.items():
        values[starts[table] : starts[table + 1]] += own @ coefficients[column : column + own.shape[1]]
        column += own.shape[1]
    return values
