"""Keeps compiled kernels on disk, and never serves a stale one."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def cached(jit: Callable[..., Any], **options: Any) -> Callable[[Any], Any]:
    """A decorator like `jit(cache=True, **options)`."""

    def decorate(function: Any) -> Any:
        # Numba notices changes to a kernel's own file only, but it names cache files after the function.
        function.__qualname__ += f"_{_DIGEST}"
        try:
            return jit(cache=True, **options)(function)
        except RuntimeError:  # no folder is writable
            return jit(**options)(function)

    return decorate
