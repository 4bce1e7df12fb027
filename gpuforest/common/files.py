"""Paths, URLs and file objects. What is written appears in one step, so a killed job never leaves half a file."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from gpuforest.common.errors import GpuforestError, MissingExtraError, ParameterError, install_hint

Place = str | os.PathLike[str]
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gs", "gcs": "gs"}


def is_url(place: Any) -> bool:
    return isinstance(place, str) and "://" in place


def suffixes_of(place: Place) -> list[str]:
    name = os.fspath(place).partition("?")[0] if is_url(place) else os.fspath(place)
    return PurePosixPath(name.lower()).suffixes or [""]


def locate(place: Place) -> tuple[Any, str]:
    """The fsspec file system of a path or URL, and the path within it."""
    import fsspec

    if not is_url(place):
        return fsspec.filesystem("file"), os.path.abspath(place)
    try:
        with reaching(place, letting_through=(ImportError, ValueError)):
            return fsspec.url_to_fs(place)
    except ImportError as error:
        extra = _EXTRAS.get(str(place).partition("://")[0])
        hint = f"{install_hint(extra)}, which adds {extra.replace('gs', 'gcs')}fs" if extra else error
        raise MissingExtraError(f"The driver for {place} is not installed. {hint}") from None
    except ValueError as error:
        raise ParameterError(f"Cannot open {place}: {error}.") from None


@contextmanager
def reaching(place: Place, letting_through: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Each driver has errors of its own for credentials and connections. Name the URL, and make them OSErrors."""
    try:
        yield
    except Exception as error:
        if not is_url(place) or isinstance(error, (GpuforestError, MemoryError, *letting_through)):
            raise
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(f"There is nothing at {place}. Check the bucket and the name.") from None
        raise OSError(f"Cannot reach {place}: {error}. Check the credentials and the endpoint.") from None


def exists(place: Place) -> bool:
    if not is_url(place):
        return os.path.exists(place)
    files, path = locate(place)
    with reaching(place):
        return files.exists(path)


@contextmanager
def reading(source: Place | IO[bytes]) -> Iterator[IO[bytes]]:
    if not isinstance(source, str | os.PathLike):
        yield source
        return
    files, path = locate(source) if is_url(source) else (None, source)
    with reaching(source), files.open(path, "rb") if files else open(path, "rb") as file:
        yield file


@contextmanager
def replacing(target: Place | IO[bytes]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces the target if the block succeeds."""
    if isinstance(target, str | os.PathLike) and not is_url(target):
        with _replacing_locally(Path(target)) as temporary:
            yield temporary
        return
    files, path = locate(target) if isinstance(target, str) else (None, "output")
    with tempfile.TemporaryDirectory(prefix="gpuforest-") as folder:
        yield (temporary := Path(folder, PurePosixPath(path).name))
        if isinstance(target, str | os.PathLike):
            with reaching(target):
                files.put_file(str(temporary), path)  # type: ignore[union-attr]
        else:
            with temporary.open("rb") as written:
                shutil.copyfileobj(written, target)


@contextmanager
def _replacing_locally(path: Path) -> Iterator[Path]:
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
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
