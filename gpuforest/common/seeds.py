"""Independent random streams, one for each step of a fit, from one `random_state`."""

import zlib
from typing import Any

import numpy as np


class Seeds:
    def __init__(self, random_state: Any) -> None:
        if isinstance(random_state, np.random.RandomState | np.random.Generator):
            random_state = int.from_bytes(random_state.bytes(8))
        self.seed = int(np.random.default_rng().integers(1 << 63) if random_state is None else random_state)

    def rng(self, step: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(step.encode())])

    def key(self, step: str) -> int:
        """A key for the kernels' hash."""
        return int(self.rng(f"{step} key").integers(1 << 63))
