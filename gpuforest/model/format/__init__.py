"""Saved models. docs/model-format.md describes the file."""

from gpuforest.model.format.container import read_model, write_model

__all__ = ["read_model", "write_model"]
