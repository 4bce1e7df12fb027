"""Compiler options of the CPU kernels."""

from numba import njit

from ..caching import cached

# Without numba's runtime, passing an array to a helper costs no atomic reference counting.
# Helpers inherit these options from the kernel that calls them.
kernel = cached(njit, nogil=True, _nrt=False, error_model="numpy", forceinline=True, no_cfunc_wrapper=True)
