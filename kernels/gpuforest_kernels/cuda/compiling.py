"""The one place that imports numba-cuda."""

import numpy as np

from ..caching import cached

# numba-cuda 0.30 registers this function when it first compiles, and NumPy 2.5 no longer has it.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda  # noqa: E402

kernel = cached(cuda.jit)
device = cuda.jit(device=True)

__all__ = ["cuda", "device", "kernel"]
