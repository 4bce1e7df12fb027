"""Ordinal forests and co-data guided forests, on the GPU or the CPU."""

import importlib
from types import ModuleType

from gpuforest import datasets, metrics, throughput
from gpuforest.analysis.evaluation import evaluate
from gpuforest.analysis.selection import TopFeatureSelector
from gpuforest.backends import BackendUnavailableError
from gpuforest.estimators.guided import CoDataForestClassifier, UnguidedWarning
from gpuforest.estimators.ordinal import OrdinalForestClassifier
from gpuforest.estimators.plain import ForestClassifier
from gpuforest.estimators.saving import load

__version__ = "0.1.0"
__all__ = [
    "BackendUnavailableError",
    "CoDataForestClassifier",
    "ForestClassifier",
    "OrdinalForestClassifier",
    "TopFeatureSelector",
    "UnguidedWarning",
    "datasets",
    "evaluate",
    "load",
    "metrics",
    "throughput",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("plot", "report"):  # they need matplotlib, which is optional and slow to import
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
