"""The progress bar of a fit."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """Shows one stage at a time. `verbose=None` shows stages that take a while, if someone is watching."""

    def __init__(self, verbose: bool | None = False) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._shown = watched if verbose is None else bool(verbose)
        self._delay = 0.5 if verbose is None else 0.0
        self._bar: Any = None
        self._lock = threading.Lock()

    @contextmanager
    def stage(self, name: str, n_trees: int, done: int = 0) -> Iterator[None]:
        if not self._shown:
            yield
            return
        from tqdm.auto import tqdm

        options = {"unit": " trees", "unit_scale": True, "leave": False, "smoothing": 0.1}
        try:
            with tqdm(desc=name, total=n_trees, initial=done, delay=self._delay, **options) as self._bar:
                yield
        finally:
            self._bar = None

    def advance(self, n_trees: int) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.update(n_trees)
