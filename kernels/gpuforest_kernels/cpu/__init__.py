"""The rules scheduled for one CPU thread. Kernels release the GIL and allocate nothing."""
