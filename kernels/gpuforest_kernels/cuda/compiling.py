"""The one place that imports numba-cuda, and what the kernels need that it lacks."""

from typing import Any

import numpy as np

from ..caching import cached

# numba-cuda 0.30 registers this function when it first compiles, and NumPy 2.5 no longer has it.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda  # noqa: E402
from numba.cuda import types  # noqa: E402
from numba.cuda.extending import intrinsic  # noqa: E402

MAX_LANES = 512

# Room for two of the largest blocks on a multiprocessor caps the registers at 64.
kernel = cached(cuda.jit, launch_bounds=(MAX_LANES, 2))
device = cuda.jit(device=True, forceinline=True)


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """The first element of a contiguous array. It takes fewer registers, and spends nothing on negative indices."""
    return types.CPointer(array.dtype)(array), lambda c, builder, _, args: c.make_array(array)(c, builder, args[0]).data


@intrinsic
def advance(typing: Any, start: Any, count: Any) -> Any:
    """A pointer `count` elements further on."""
    return start(start, types.int64), lambda context, builder, _, args: builder.gep(args[0], args[1:])


@intrinsic
def halves(typing: Any, start: Any) -> Any:
    """A pointer to 64-bit words, as one to 32-bit ones."""
    narrow = types.CPointer(types.uint32)
    return narrow(start), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(narrow))


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(typing: Any, start: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, builder.gep(args[0], [args[1]]), args[2], "monotonic")

        return start.dtype(start, types.int64, start.dtype), emit

    return update


# Each takes (pointer, index, value), and returns the old value. The least and the greatest are of unsigned numbers.
atomic_add, atomic_swap, atomic_min, atomic_max = map(_atomic, ("add", "xchg", "umin", "umax"))
