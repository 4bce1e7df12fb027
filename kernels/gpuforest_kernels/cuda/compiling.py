"""The one place that imports numba-cuda."""

import numpy as np

from ..caching import cached
from .scratch import MAX_LANES

# numba-cuda 0.30 registers this function when it first compiles, and NumPy 2.5 no longer has it.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda  # noqa: E402

# Room for two of the largest blocks on a multiprocessor caps the registers. The simulator has no such option.
_BOUNDS = {} if cuda.config.ENABLE_CUDASIM else {"launch_bounds": (MAX_LANES, 2)}

kernel = cached(cuda.jit, **_BOUNDS)
device = cuda.jit(device=True)

__all__ = ["cuda", "device", "kernel"]
