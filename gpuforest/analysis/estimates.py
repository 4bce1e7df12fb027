"""Estimates that know how each row bears on them, and the intervals that follow.

A row's *influence* is its share of the estimate's error, to first order. Influences add up within a group, and subtract
between two estimates on the same rows, which makes a comparison paired.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.95


class Estimate(NamedTuple):
    value: float
    influence: np.ndarray  # (rows,)
    lowest: float = -np.inf
    highest: float = np.inf


def mean_of(values: np.ndarray, weights: np.ndarray, *bounds: float) -> Estimate:
    shares = weights / weights.sum()
    return Estimate(mean := float(shares @ values), shares * (values - mean), *bounds)


def average(estimates: list[Estimate], shares: np.ndarray | None = None) -> Estimate:
    value, influence = (np.average([each[part] for each in estimates], axis=0, weights=shares) for part in range(2))
    return estimates[0]._replace(value=float(value), influence=influence)


def difference(first: Estimate, second: Estimate) -> Estimate:
    return Estimate(first.value - second.value, first.influence - second.influence)


def wilson(share: Any, pull: Any) -> tuple[Any, Any]:
    """Wilson's interval around shares. `pull` is the squared quantile over the number of rows."""
    centre, reach = share + pull / 2, np.sqrt(pull * share * np.maximum(1 - share, 0) + pull**2 / 4)
    return (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)


class Sampling(NamedTuple):
    """The units that are independent of each other."""

    units: np.ndarray
    freedom: float

    @classmethod
    def of(cls, units: np.ndarray, weights: np.ndarray) -> "Sampling":
        sizes = np.bincount(units, weights)
        return cls(units, max(sizes.sum() ** 2 / (sizes @ sizes) - 1, 1.0))

    @property
    def quantile(self) -> float:
        return float(stdtrit(self.freedom, (1 + LEVEL) / 2))

    def error(self, estimate: Estimate) -> float:
        """The standard error, as if the model were fixed."""
        return float(np.linalg.norm(np.bincount(self.units, estimate.influence)) * np.sqrt(1 + 1 / self.freedom))

    def upper_tail(self, t: float) -> float:
        return float(stdtr(self.freedom, -t))

    def interval(self, estimate: Estimate, error: float) -> tuple[float, float]:
        """Between bounds it is Wilson's, for the number of rows that has this error, and so is never a mere point."""
        value, _, lowest, highest = estimate
        if not np.isfinite(span := highest - lowest):
            return value - self.quantile * error, value + self.quantile * error
        share, n_units = np.clip((value - lowest) / span, 0, 1), self.freedom + 1
        pull = self.quantile**2 * ((error / span) ** 2 + 2 / n_units**2) / (share * (1 - share) + 1 / n_units)
        low, high = wilson(share, pull)
        return lowest + span * low, lowest + span * high
