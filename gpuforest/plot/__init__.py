"""Pictures of a fitted model.

Each function takes the model, draws on `ax` or on a new pyplot figure, and returns the Axes. Classes appear in
their own order, lowest first.
"""

from importlib.util import find_spec

if not find_spec("matplotlib"):
    raise ImportError("Plots and reports need matplotlib. In a clone of gpuforest, run: pip install '.[plot]'")

from gpuforest.plot.canvas import NotApplicableError
from gpuforest.plot.codata import codata_curves, gamma_path
from gpuforest.plot.features import importances, probabilities_along
from gpuforest.plot.performance import calibration, confusion
from gpuforest.plot.search import candidate_scores, class_widths

__all__ = [
    "NotApplicableError",
    "calibration",
    "candidate_scores",
    "class_widths",
    "codata_curves",
    "confusion",
    "gamma_path",
    "importances",
    "probabilities_along",
]
