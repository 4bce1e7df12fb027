"""Chooses where the work runs."""

import os
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.cuml import CumlEngine
from gpuforest.backends.device import Device, Result
from gpuforest.backends.engine import Engine
from gpuforest.backends.trust import equals_the_cpu
from gpuforest.common.errors import BackendUnavailableError, FallbackWarning, InputError, install_hint, option, warn

BACKENDS = ("cpu", "cuda", "cuml")
# The CPU gets work that it should finish this soon: before a card would have started, or done its launches.
COLD_CARD_SECONDS, WARM_CARD_SECONDS = 3.0, 0.1

_verdicts: dict[str, str | None] = {}  # why each card that was tried is not to be trusted
_started_in: list[int] = []  # the process that first used a card


@cache
def _why_no_card() -> str | None:
    if find_spec("cupy") is None or find_spec("numba_cuda") is None:
        return f"CuPy or numba-cuda is not installed. {install_hint('cuda13')}, or '.[cuda12]' for a CUDA 12 driver"
    try:
        _open_card()
    except Exception as error:  # drivers, CuPy and numba each fail with errors of their own
        return (
            f"no usable CUDA device was found ({_in_brief(error)}). "
            "Install NVIDIA's driver, check it with nvidia-smi, and start containers with --gpus all"
        )
    _started_in.append(os.getpid())
    return None


def _open_card() -> Device:
    from gpuforest.backends.cuda import CudaDevice

    return CudaDevice()


def _why_distrusted() -> str | None:
    if _started_in != [os.getpid()]:
        return "this process was forked after CUDA had started. Start workers with the 'spawn' method"
    card = _open_card()
    if card.memory not in _verdicts:
        try:
            _verdicts[card.memory] = None if equals_the_cpu(card) else "its test forest differs from the CPU's"
        except MemoryError as error:  # that may pass, so it is not remembered
            return f"its memory is full ({_in_brief(error)})"
        except Exception as error:
            _verdicts[card.memory] = f"its test forest failed ({_in_brief(error)})"
    return _verdicts[card.memory]


def _in_brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def why_unavailable(backend: str) -> str | None:
    """What stops a back end from running here and how to mend it, or None."""
    if backend == "cpu":
        return None
    if backend == "cuml" and find_spec("cuml") is None:
        return f"cuML is not installed. {install_hint('rapids')}"
    return _why_no_card() or _why_distrusted()


def open_device(backend: str, n_jobs: int | None) -> Device:
    """The device of "cpu", "cuda" or "cuml"."""
    if reason := why_unavailable(backend):
        raise BackendUnavailableError(
            f"{option('backend', backend)} cannot run: {reason}. {option('backend', 'cpu')} always works."
        )
    return CpuDevice(n_jobs) if backend == "cpu" else _open_card()


def run_on(backend: str, n_jobs: int | None, nanoseconds: float, work: Callable[[Device], Result]) -> Result:
    """Do some work, which one core would take about `nanoseconds` over.

    Under "auto", a card that fails hands it to the CPU. Every device gives the same result, so nothing else changes.
    """
    if backend != "auto":
        return work(open_device(backend, n_jobs))
    cpu = CpuDevice(n_jobs)
    if nanoseconds / 1e9 / cpu.n_threads < (WARM_CARD_SECONDS if _verdicts else COLD_CARD_SECONDS) or _why_no_card():
        return work(cpu)
    if not (reason := _why_distrusted()):
        try:
            return work(_open_card())
        except (InputError, ConnectionError, Warning):  # the CPU would say the same
            raise
        except Exception as error:
            reason = _in_brief(error)
    warn(FallbackWarning(f"The GPU could not be used: {reason}. The CPU gives the same result."))
    return work(cpu)


def engine_of(backend: str) -> type[Engine]:
    return CumlEngine if backend == "cuml" else Engine
