"""The largest inputs. All but the last follow from the kernels' fixed-point formats."""

MAX_ROWS = 5_500_000
MAX_FEATURES = 4_000_000
MAX_CLASSES = 255
MAX_SETS = 10_000_000
MAX_CELLS = 1 << 34  # a byte each, for sparse input too


def check_size(what: str, size: int, limit: int, fix: str) -> None:
    if size > limit:
        raise ValueError(f"There are {size:,} {what}, and the limit is {limit:,}. {fix}")
