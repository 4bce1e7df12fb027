"""The largest inputs, and the memory that there is for them."""

from contextlib import suppress
from pathlib import Path

from gpuforest.common.errors import InputError, NotEnoughMemoryError

# All but the last two follow from the kernels' fixed-point formats.
MAX_ROWS = 5_500_000
MAX_FEATURES = 4_000_000
MAX_CLASSES = 255
MAX_SETS = 10_000_000
MAX_CELLS = 1 << 34  # a byte each, for sparse input too

TRIFLE_BYTES = 1 << 26  # not worth asking the system about
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For each version: its folder, and its names for the limit, the use, and the file cache that the use includes.
_CGROUP_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def check_size(what: str, size: int, limit: int, fix: str) -> None:
    if size > limit:
        raise InputError(f"There are {size:,} {what}, and the limit is {limit:,}. {fix}")


def check_memory(what: str, n_bytes: float, fix: str) -> None:
    if n_bytes > TRIFLE_BYTES and n_bytes > (available := available_bytes()):
        raise NotEnoughMemoryError(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is available. "
            f"{fix}"
        )


def available_bytes() -> int:
    """What this process can still take: within the machine, its container and its own limits."""
    import psutil

    room, process = [psutil.virtual_memory().available, *_room_in_cgroups()], psutil.Process()
    if psutil.LINUX:
        used = process.memory_info()
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(limit - size)
    return max(0, min(room))


def _room_in_cgroups() -> list[int]:
    """Under each limit from this process's group up to the root, which in a container is the container."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    groups, room = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines], []
    for group in {each for own in groups for each in (own, *own.parents)}:
        for top, limit, use, cache in _CGROUP_FILES:
            folder = CGROUPS / top / group
            with suppress(OSError, ValueError):  # no such group, or no limit
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                used = int((folder / use).read_text()) - int(counts.get(cache, 0))
                room.append(int((folder / limit).read_text()) - used)
    return room
