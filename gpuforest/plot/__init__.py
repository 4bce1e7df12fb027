"""Pictures of a fitted model.

Each function takes a model or a result, draws on `ax` or on a new pyplot figure, and returns the Axes. Classes appear
in their own order, lowest first.
"""

from gpuforest.common.errors import import_extra

import_extra("matplotlib", "plot")

from gpuforest.plot.analyses import assessment, comparison, effects, selection
from gpuforest.plot.canvas import NotApplicableError
from gpuforest.plot.codata import codata_curves, gamma_path
from gpuforest.plot.explanations import explanation_summary, waterfall
from gpuforest.plot.features import importances, probabilities_along
from gpuforest.plot.performance import calibration, confusion
from gpuforest.plot.search import candidate_scores, class_widths

__all__ = [
    "NotApplicableError",
    "assessment",
    "calibration",
    "candidate_scores",
    "class_widths",
    "codata_curves",
    "comparison",
    "confusion",
    "effects",
    "explanation_summary",
    "gamma_path",
    "importances",
    "probabilities_along",
    "selection",
    "waterfall",
]
