"""Ordinal forests and co-data guided forests, on the GPU or the CPU."""

import importlib
from types import ModuleType

from gpuforest import datasets, metrics, throughput
from gpuforest.analysis.assessment import assess_features
from gpuforest.analysis.effects import effects
from gpuforest.analysis.evaluation import compare, evaluate
from gpuforest.analysis.selection import StableFeatureSelector, TopFeatureSelector
from gpuforest.common.errors import (
    BackendUnavailableError,
    ClusterError,
    DataWarning,
    FallbackWarning,
    GpuforestError,
    InputError,
    MissingExtraError,
    NotEnoughMemoryError,
    ParameterError,
    UnguidedWarning,
    UnseenLevelWarning,
)
from gpuforest.common.version import VERSION as __version__
from gpuforest.estimators.guided import CoDataForestClassifier
from gpuforest.estimators.ordinal import OrdinalForestClassifier
from gpuforest.estimators.plain import ForestClassifier
from gpuforest.estimators.saving import load
from gpuforest.model.explanation import Explanation

__all__ = [
    "BackendUnavailableError",
    "ClusterError",
    "CoDataForestClassifier",
    "DataWarning",
    "Explanation",
    "FallbackWarning",
    "ForestClassifier",
    "GpuforestError",
    "InputError",
    "MissingExtraError",
    "NotEnoughMemoryError",
    "OrdinalForestClassifier",
    "ParameterError",
    "StableFeatureSelector",
    "TopFeatureSelector",
    "UnguidedWarning",
    "UnseenLevelWarning",
    "__version__",
    "assess_features",
    "compare",
    "datasets",
    "effects",
    "evaluate",
    "load",
    "metrics",
    "throughput",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("plot", "report"):  # they need matplotlib, which is optional and slow to import
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
