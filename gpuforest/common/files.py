"""Replace a file in one step, so that a killed job never leaves half of one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a directory.")
    if path.exists() and not path.is_file():
        yield path  # Renaming over a pipe or a device would destroy it.
        return
    target = path.resolve()  # Write through a symbolic link, as open() does.
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no directory {target.parent}.")
    # In its own directory the file keeps its name, which compressors record, and normal permissions.
    with tempfile.TemporaryDirectory(prefix=".gpuforest-", dir=target.parent) as directory:
        temporary = Path(directory, path.name)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        os.replace(temporary, target)
