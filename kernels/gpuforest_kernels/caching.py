"""Keeps compiled kernels on disk, never serves a stale one, and never fails for want of a cache."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


class _Optional:
    """numba's cache of one function, whose faults only cost the time to compile."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return self._cache.load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self._cache.flush()  # so that the next save mends it
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            self._cache.save_overload(*arguments)


def cached(jit: Callable[..., Any], **options: Any) -> Callable[[Any], Any]:
    """A decorator like `jit(cache=True, **options)`."""

    def decorate(function: Any) -> Any:
        # Numba notices changes to a kernel's own file only, but it names cache files after the function.
        function.__qualname__ += f"_{_DIGEST}"
        try:
            compiled = jit(cache=True, **options)(function)
        except RuntimeError:  # no folder is writable
            return jit(**options)(function)
        compiled._cache = _Optional(compiled._cache)
        return compiled

    return decorate
