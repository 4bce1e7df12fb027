"""Where a command's results and progress go."""

import json
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.common.errors import UsageError
from gpuforest.common.files import exists, is_url, locate, replacing, suffixes_of
from gpuforest.inputs.files.writing import table_suffixes, write_table


def note(text: str, verbose: bool | None) -> None:
    """Show a line of progress where the estimators would show their bars."""
    if sys.stderr.isatty() if verbose is None else verbose:
        print(text, file=sys.stderr)


def check_outputs(args: Namespace, *, tables: Iterable[str] = (), others: Iterable[str] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace another of the files."""
    given = vars(args)
    taken = [*(given.get(name) for name in ("data", "model", "costs", "outcome")), *(given.get("codata") or ())]
    for name in filter(given.get, (*tables, *others, "plot")):
        place = given[name]
        if name in tables:
            table_suffixes(place)
        if name == "plot":
            _check_picture(place)
        if (
            is_url(place) or not Path(place).exists() or Path(place).is_file()
        ):  # A pipe or a device is written in place.
            if any(_is_same_file(place, other) for other in taken if other is not None):
                raise UsageError(
                    f"Cannot write {place}: the command also uses it as another file. Choose another name."
                )
            (_check_bucket if is_url(place) else _check_folder)(place)
        elif Path(place).is_dir():
            raise IsADirectoryError(f"Cannot write {place}: it is a directory. Name a file in it.")
        taken.append(place)


def _check_picture(place: str) -> None:
    import gpuforest.plot  # noqa: F401  # says what to install, before the work

    if suffixes_of(place)[-1] not in (".png", ".pdf", ".svg"):
        raise UsageError(f"Cannot write {place}: end the name in .png, .pdf or .svg.")


def _check_folder(place: str) -> None:
    folder = Path(place).resolve().parent
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"Cannot write {place} in the directory {folder}: {error.strerror}.") from None


def _check_bucket(place: str) -> None:
    scheme, bucket = place.partition("://")[0], locate(place)[1].partition("/")[0]
    if bucket and not exists(f"{scheme}://{bucket}"):
        raise OSError(f"Cannot write {place}: there is no bucket {bucket}, or these credentials cannot see it.")


def _is_same_file(place: str, other: str) -> bool:
    if is_url(place) or is_url(other):
        return locate(place)[1] == locate(other)[1]
    path, known = Path(place), Path(other)
    return path.samefile(known) if path.exists() and known.exists() else path.resolve() == known.resolve()


def show_table(args: Namespace, table: pd.DataFrame) -> None:
    """Write a table to --output if that is given, and else print it."""
    flat = table.reset_index() if any(table.index.names) else table
    if getattr(args, "output", None):
        write_table([flat], args.output)
    elif args.json:
        safe = table.astype(object).where(table.notna() & ~table.isin([np.inf, -np.inf]), None)
        found = (
            safe.to_dict("index")
            if table.index.name
            else safe.set_axis(flat.index).join(flat.drop(columns=table.columns)).to_dict("records")
        )
        print(json.dumps(found, indent=2, default=str))
    else:
        print(table.to_string(float_format=_short, index=any(table.index.names), index_names=False, na_rep=""))


def _short(value: float) -> str:
    return format(value, ".4f" if abs(value) >= 1e-3 or value == 0 else ".1e")


def save_plot(args: Namespace, draw: Callable[..., Any]) -> None:
    """`draw` takes the plot module and `ax`."""
    if args.plot is None:
        return
    from matplotlib.figure import Figure

    from gpuforest import plot
    from gpuforest.plot.canvas import FIGURE

    figure = Figure(**FIGURE)
    draw(plot, ax=figure.add_subplot())
    with replacing(args.plot) as temporary:
        figure.savefig(temporary, dpi=200)
