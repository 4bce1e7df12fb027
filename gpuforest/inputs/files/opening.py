"""Finds the files that a name stands for, and opens them. fsspec does the fetching and the decompressing."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO
from urllib.parse import unquote

from gpuforest.common.errors import GpuforestError, InputError
from gpuforest.common.files import Place, is_url, locate, reaching, reading

STDIN = "-"
_GLOB = re.compile(r"[*?\[]")


def expand(place: Place) -> dict[str, dict[str, str]]:
    """A file; or the files in a folder, or that match a pattern, each with the `column=value` folders that it is in."""
    if place == STDIN:
        return {STDIN: {}}
    files, path = locate(place)
    with reaching(place):
        is_folder = files.isdir(path)
        if not is_folder and (files.exists(path) or not _GLOB.search(path)):
            return {str(place): {}}
        found = files.find(path) if is_folder else filter(files.isfile, files.glob(path))
        start = len(path.rstrip("/")) if is_folder else _GLOB.split(path)[0].rfind("/")
        found = [name for name in found if not re.search(r"/[._]", name[start:])]
    if not found:
        raise FileNotFoundError(f"There are no files in {place}.")
    found.sort(key=lambda name: [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)])
    names = map(files.unstrip_protocol, found) if is_url(place) else found
    keys = (re.findall(r"([^/=]+)=(?:__HIVE_DEFAULT_PARTITION__)?([^/]*)/", name[start:]) for name in found)
    return {name: {key: unquote(value) for key, value in own} for name, own in zip(names, keys, strict=True)}


@contextmanager
def open_bytes(place: Place) -> Iterator[tuple[io.BufferedReader, Callable[[], float]]]:
    """A file's bytes, decompressed as its name says, and a function for the share of the file that has been read."""
    from fsspec.compression import compr
    from fsspec.implementations.zip import ZipFileSystem
    from fsspec.utils import infer_compression

    with ExitStack() as stack:
        raw: IO[bytes] = stack.enter_context(reading(sys.stdin.buffer if place == STDIN else place))
        size = raw.seek(0, io.SEEK_END) + raw.seek(0) if place != STDIN and raw.seekable() else 0
        compression = infer_compression(str(place).lower())
        try:
            if compression == "zip":
                archive = ZipFileSystem(raw)
                if len(names := [name for name in archive.find("") if "__MACOSX" not in name]) != 1:
                    raise InputError(f"The archive holds {len(names)} files instead of one.")
            stream = archive.open(names[0]) if compression == "zip" else compr[compression](raw, mode="rb")
            yield io.BufferedReader(stream), lambda: raw.tell() / size if size else 1.0
        except (GpuforestError, MemoryError):
            raise
        except Exception as error:  # each decompressor has errors of its own
            if not compression:
                raise
            raise InputError(f"Cannot decompress the file, which may be truncated or damaged: {error}.") from None


def read_lines(place: Place) -> list[str]:
    with open_bytes(place) as (stream, _):
        return io.TextIOWrapper(stream, "utf-8-sig", errors="replace").read().splitlines()
