"""The set scores of a search so far, on disk."""

import hashlib
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gpuforest.common.arrays import to_host
from gpuforest.common.files import replacing


class Checkpoint:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)
        self.seed: int | None = None  # a fit without a random_state resumes with the seed that it began with
        self._fingerprint, self._values = "", None
        if not self.path.exists():
            return
        try:
            with self.path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
                self.seed, self._fingerprint = int(str(saved["seed"])), str(saved["fingerprint"])
                self._values = saved["values"]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise ValueError(f"{self.path} is not a gpuforest checkpoint. Choose another path, or delete it.") from None

    def resume(self, blank: np.ndarray, search: tuple) -> np.ndarray:
        """The scores so far, NaN where there is none yet. `search` is all that the scores depend on."""
        digest = hashlib.sha256()
        _digest_into(digest, search)
        if self._values is None:
            self._fingerprint = digest.hexdigest()
            self.save(blank)
            return blank
        if self._fingerprint != digest.hexdigest():
            raise ValueError(
                f"The checkpoint {self.path} comes from other data or other settings. "
                "Restore those, choose another path, or delete it to start again."
            )
        return self._values

    def save(self, values: np.ndarray) -> None:
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            np.savez(file, seed=str(self.seed), fingerprint=self._fingerprint, values=values)


def _digest_into(digest: Any, value: Any) -> None:
    if isinstance(value, tuple):
        for part in value:
            _digest_into(digest, part)
    elif getattr(value, "ndim", 0):
        digest.update(repr(value.shape).encode())
        digest.update(np.ascontiguousarray(to_host(value)))
    else:
        digest.update(f"{value};".encode())
