"""Chooses where the work runs."""

from functools import cache
from importlib.util import find_spec

from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.device import Device, Table
from gpuforest.backends.engine import Engine
from gpuforest.common.progress import Progress

BACKENDS = ("cpu", "cuda", "cuml")
_INSTALL = "In a clone of gpuforest, run"


class BackendUnavailableError(RuntimeError):
    """The back end that was asked for cannot run on this machine."""


@cache
def why_unavailable(backend: str) -> str | None:
    """What stops a back end from running here and how to mend it, or None."""
    if backend == "cpu":
        return None
    if backend == "cuml":
        if find_spec("cuml") is None:
            return f"cuML is not installed. {_INSTALL} pip install '.[rapids]'"
        return why_unavailable("cuda")
    if find_spec("cupy") is None or find_spec("numba_cuda") is None:
        return (
            f"CuPy or numba-cuda is not installed. {_INSTALL} pip install '.[cuda13]', "
            "or '.[cuda12]' for a CUDA 12 driver"
        )
    try:
        from gpuforest.backends.cuda import CudaDevice

        CudaDevice().try_out()
    except Exception as error:  # drivers, CuPy and numba each fail with errors of their own
        return (
            f"no usable CUDA device was found ({type(error).__name__}: {' '.join(str(error).split())}). "
            "Install NVIDIA's driver, check it with nvidia-smi, and start containers with --gpus all"
        )
    return None


def open_device(backend: str, n_jobs: int | None) -> Device:
    """The device for "cpu", "cuda" or "cuml", or for "auto" a GPU if one is usable."""
    if backend == "auto":
        backend = "cpu" if why_unavailable("cuda") else "cuda"
    if reason := why_unavailable(backend):
        raise BackendUnavailableError(f"backend={backend!r} cannot run: {reason}. backend='cpu' always works.")
    if backend == "cpu":
        return CpuDevice(n_jobs)
    from gpuforest.backends.cuda import CudaDevice

    return CudaDevice()


def make_engine(backend: str, device: Device, table: Table, progress: Progress | None = None) -> Engine:
    if backend != "cuml":
        return Engine(device, table, progress)
    from gpuforest.backends.cuml import CumlEngine

    return CumlEngine(device, table, progress)
