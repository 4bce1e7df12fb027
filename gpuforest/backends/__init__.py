"""The devices that kernels run on, behind one protocol."""

from gpuforest.backends.choosing import BACKENDS, engine_of, open_device, run_on, why_unavailable

__all__ = ["BACKENDS", "engine_of", "open_device", "run_on", "why_unavailable"]
