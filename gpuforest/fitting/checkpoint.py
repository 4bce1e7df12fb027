"""The set scores of a search so far, on disk."""

import hashlib
import io
import os
import zipfile
from typing import Any

import numpy as np

from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError
from gpuforest.common.files import exists, reading, replacing
from gpuforest.common.version import VERSION


class Checkpoint:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = os.fspath(path)
        self.seed: int | None = None  # a fit without a random_state resumes with the seed that it began with
        self._fingerprint, self._values = "", None
        if not exists(self.path):
            return
        with reading(self.path) as file:
            content = io.BytesIO(file.read())
        try:
            with np.lib.npyio.NpzFile(content) as saved:
                self.seed, self._fingerprint = int(str(saved["seed"])), str(saved["fingerprint"])
                self._values, release = saved["values"], str(saved.get("release", "0.1.0"))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{self.path} is not a gpuforest checkpoint. Choose another path, or delete it.") from None
        if release != VERSION:
            raise InputError(
                f"The checkpoint {self.path} was written by gpuforest {release}, and this is {VERSION}, whose search "
                "may differ. Finish the fit with that release, or delete the checkpoint to start again."
            )

    def resume(self, blank: np.ndarray, search: tuple) -> np.ndarray:
        """The scores so far, NaN where there is none yet. `search` is all that the scores depend on."""
        digest = hashlib.sha256()
        _digest_into(digest, search)
        if self._values is None:
            self._fingerprint = digest.hexdigest()
            self.save(blank)
            return blank
        if self._fingerprint != digest.hexdigest():
            raise InputError(
                f"The checkpoint {self.path} comes from other data or other settings. "
                "Restore those, choose another path, or delete it to start again."
            )
        return self._values

    def save(self, values: np.ndarray) -> None:
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            np.savez(file, seed=str(self.seed), fingerprint=self._fingerprint, values=values, release=VERSION)


def _digest_into(digest: Any, value: Any) -> None:
    if isinstance(value, tuple):
        for part in value:
            _digest_into(digest, part)
    elif getattr(value, "ndim", 0):
        digest.update(repr(value.shape).encode())
        digest.update(np.ascontiguousarray(to_host(value)))
    else:
        digest.update(f"{value};".encode())
