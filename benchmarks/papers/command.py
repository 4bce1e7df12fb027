"""Rerun the studies of the papers' supplements: raw results, tables and a figure for each."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from common import make_parser, show

from . import classes, comparison, corf, hyperparameters, panels, weightings
from .sizes import FULL, QUICK

# Each study is a function that yields raw records, and one that turns them into tables and a figure.
STUDIES = {
    "real": (comparison.run_real, comparison.report_real),
    "simulated": (comparison.run_simulated, comparison.report_simulated),
    "classes": (classes.run, classes.report),
    "weightings": (weightings.run, weightings.report),
    "hyperparameters": (hyperparameters.run, hyperparameters.report),
    "screening": (corf.run_screening, corf.report_screening),
    "gamma": (corf.run_gamma, corf.report_gamma),
    "usage": (corf.run_usage, corf.report_usage),
    "panels": (panels.run, panels.report),
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = make_parser(__doc__, data_required=False)
    parser.add_argument("studies", nargs="*", metavar="study", help=f"any of {', '.join(STUDIES)}; by default all")
    parser.add_argument("--output", type=Path, required=True, help="the folder for STUDY.csv and papers-STUDY.png")
    parser.add_argument("--full", action="store_true", help="the size for a GPU, in place of the quick one")
    parser.add_argument("--redraw", action="store_true", help="use the raw results in the output folder")
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.studies if name not in STUDIES]:
        parser.error(f"there is no study {unknown[0]!r}; choose from {', '.join(STUDIES)}")
    if arguments.data is None and not arguments.redraw:
        parser.error("--data is required, except with --redraw")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.studies or STUDIES:
        (run, report), raw = STUDIES[name], arguments.output / f"{name}.csv"
        if not arguments.redraw:
            pd.DataFrame(run(FULL if arguments.full else QUICK, arguments.data)).to_csv(raw, index=False)
        elif not raw.exists():
            parser.error(f"{raw} is missing; run {name} without --redraw first")
        tables, figure = report(pd.read_csv(raw))
        figure.savefig(arguments.output / f"papers-{name}.png", dpi=90)
        for title, table in tables.items():
            show(f"{name}: {title}", table)
