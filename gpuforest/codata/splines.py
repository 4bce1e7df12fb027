"""Piecewise-linear penalised splines, in bases where a shape holds if the coefficients are non-negative."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

# Each shape's required signs of slope and of curvature; 0 leaves the sign free.
SHAPES = {
    "smooth": (0, 0),
    "increasing": (1, 0),
    "decreasing": (-1, 0),
    "convex": (0, 1),
    "concave": (0, -1),
    "increasing_convex": (1, 1),
    "increasing_concave": (1, -1),
    "decreasing_convex": (-1, 1),
    "decreasing_concave": (-1, -1),
}
_N_KNOTS = 20
_FEATURES_IN_TAIL = 40
_BINS_PER_SEGMENT = 64


class Grid(NamedTuple):
    """A source's features, grouped so that a fit costs little more than the number of groups."""

    codes: np.ndarray  # (n_features,) each feature's group; n_groups where the value is missing
    points: np.ndarray  # (n_groups,) the groups' values, ascending
    counts: np.ndarray  # (n_groups,) features in each group
    knots: np.ndarray  # (n_knots,) empty unless the source is a spline


class Spline(NamedTuple):
    """A basis, given by its values at the knots."""

    at_knots: np.ndarray  # (n_knots, n_knots - 1)
    bounded: np.ndarray  # (n_knots - 1,) whether the coefficient must be non-negative
    bends: np.ndarray  # (n_knots - 2, n_knots - 1) the penalty is |bends @ coefficients|²


def make_grid(values: np.ndarray, *, spline: bool) -> Grid:
    """Group equal values and, for a spline, values too close for it to tell apart."""
    present = ~np.isnan(values)
    points, groups, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    knots = _place_knots(points) if spline else np.empty(0)
    if len(knots) and len(points) > len(knots) * _BINS_PER_SEGMENT:
        bins = np.rint(knot_positions(points, knots) * _BINS_PER_SEGMENT)
        merged = np.cumsum(np.diff(bins, prepend=bins[0]) > 0)
        merged_counts = np.add.reduceat(counts, np.flatnonzero(np.diff(merged, prepend=-1)))
        points = np.bincount(merged, points * (counts / merged_counts[merged]))
        groups, counts = merged[groups], merged_counts
    codes = np.full(len(values), len(points))
    codes[present] = groups
    return Grid(codes, points, counts.astype(float), knots)


def _place_knots(points: np.ndarray) -> np.ndarray:
    """Space knots evenly in normal scores, since the features that matter tend to lie in a source's tails."""
    if len(points) <= _N_KNOTS:
        return points
    reach = -ndtri(min(_FEATURES_IN_TAIL / len(points), 1 / (_N_KNOTS - 1)))
    shares = np.r_[0, ndtr(np.linspace(-reach, reach, _N_KNOTS - 2)), 1]
    return np.unique(points[np.rint(shares * (len(points) - 1)).astype(int)])


def knot_positions(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the points on a scale that puts the knots at 0, 1, 2 and so on."""
    segment = np.clip(np.searchsorted(knots, points, side="right") - 1, 0, len(knots) - 2)
    # numpy.interp forms slopes, which overflow between p-values near the smallest float.
    return segment + np.clip((points - knots[segment]) / np.diff(knots)[segment], 0, 1)


def interpolate(points: np.ndarray, knots: np.ndarray, at_knots: np.ndarray) -> np.ndarray:
    """Evaluate a basis at the points; the result has shape (n_points, n_columns)."""
    distances = np.abs(knot_positions(points, knots)[:, None] - np.arange(len(knots)))
    return np.maximum(1 - distances, 0) @ at_knots


def make_spline(knots: np.ndarray, shape: str) -> Spline:
    """Build the basis of a shape on two or more knots."""
    slope, curvature = SHAPES[shape]
    bounded = np.full(len(knots) - 1, bool(slope or curvature))
    rising = np.maximum(knots[:, None] - knots[:-1], 0)
    falling = np.maximum(knots[1:] - knots[:, None], 0)
    if not curvature:
        at_knots = (slope or 1) * np.sign(rising)
    elif slope:
        at_knots = curvature * (rising if slope == curvature else falling)
    else:
        # Hinges that open towards the nearer end are far from collinear, however skewed the knots.
        middle = len(knots) // 2
        at_knots = curvature * np.column_stack([rising[:, 0], falling[:, : middle - 1], rising[:, middle:]])
        bounded[0] = False
    at_knots = at_knots / np.abs(at_knots).max(axis=0)

    # The change of slope times the local spacing: zero for a line, and a second difference on even knots.
    gaps, rises = np.diff(knots)[:, None], np.diff(at_knots, axis=0)
    left_share = gaps[:-1] / (gaps[:-1] + gaps[1:])
    return Spline(at_knots, bounded, 2 * (left_share * rises[1:] - (1 - left_share) * rises[:-1]))
