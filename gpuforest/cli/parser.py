"""The commands and their arguments."""

import argparse
import re
from collections.abc import Callable

from gpuforest import __version__
from gpuforest.backends import BACKENDS
from gpuforest.cli import commands, demo, machine
from gpuforest.cli.options import add_estimator_options, add_objective, add_options, several, value_reader
from gpuforest.estimators.parameters import NOT_NEGATIVE, whole

_DATA = "A CSV, TSV or Parquet file with a row for each example."
_MODEL = "A file that `gpuforest fit` or save() wrote."


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpuforest", description="Ordinal forests and co-data guided forests, on the GPU or the CPU."
    )
    parser.add_argument("--version", action="version", version=f"gpuforest {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], usage: str) -> argparse.ArgumentParser:
        name, text = run.__name__, run.__doc__
        usage = " ".join(f"gpuforest {name} {usage} [options]".split())
        added = subparsers.add_parser(name, help=text, description=text, usage=usage, allow_abbrev=False)
        added.prog = f"gpuforest {name}"
        added.set_defaults(run=run)
        _add_verbosity(added)
        return added

    _add_fit(command(commands.fit, "DATA --target COLUMN --output MODEL"))
    _add_predict(command(commands.predict, "MODEL DATA"))
    _add_evaluate(command(commands.evaluate, "DATA --target COLUMN"))
    _add_report(command(commands.report, "MODEL --output PAGE"))
    _add_bench(command(machine.bench, "[DATA --target COLUMN]"))
    _add_json(command(machine.info, ""))
    add_options(command(demo.demo, ""), "backend", "n_jobs")
    return parser


def _add_fit(parser: argparse.ArgumentParser) -> None:
    _add_examples(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="Where to save the model.")
    add_estimator_options(parser)
    _add_reading(parser)


def _add_predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("-o", "--output", metavar="FILE", help="A .csv, .tsv or .parquet file. Default: stdout.")
    parser.add_argument("--keep", default=[], **several("COLUMN", "Copy these columns, such as ids, to the output."))
    parser.add_argument("--latent", action="store_true", help="Add the ordinal forest's mean class score.")
    add_objective(parser)
    add_options(parser, "n_jobs")
    _add_reading(parser)


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    _add_examples(parser)
    parser.add_argument("--n-folds", type=value_reader([whole(2)]), default=5, metavar="N", help="Default: 5.")
    _add_json(parser)
    add_estimator_options(parser, left_out=["checkpoint"])  # A checkpoint holds one search, not one a fold.
    _add_reading(parser)


def _add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("-o", "--output", required=True, metavar="PAGE", help="The HTML file to write.")
    parser.add_argument("--data", metavar="FILE", help="Held-out rows to show the model on.")
    parser.add_argument("--target", metavar="COLUMN", help="The column of --data that holds the true classes.")
    _add_reading(parser)


def _add_bench(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("data", nargs="?", metavar="DATA", help=f"{_DATA} Default: simulated data.")
    source.add_argument("--size", **several("ROWSxFEATURES", "The sizes to simulate, such as 2000x50.", _size))
    parser.add_argument("--target", metavar="COLUMN", help="The column of DATA that holds the classes.")
    parser.add_argument("--backend", choices=BACKENDS, **several("NAME", "Any of: %(choices)s. Default: all."))
    seconds = value_reader([NOT_NEGATIVE])
    parser.add_argument("--seconds", type=seconds, default=2.0, help="The least length of a timed fit. Default: 2.")
    add_options(parser, "class_order", "n_jobs")
    _add_json(parser)
    _add_reading(parser)


def _size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([1-9]\d+)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 2000x50, with 10 rows or more")
    return int(found[1]), int(found[2])


def _add_examples(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("--target", required=True, metavar="COLUMN", help="The column that holds the classes.")
    parser.add_argument("--groups", metavar="COLUMN", help="Rows that share a value here are drawn together.")
    parser.add_argument("--sample-weight", metavar="COLUMN", help="Trees draw rows in proportion to this column.")


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print JSON instead of a table.")


def _add_verbosity(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for name, value, text in (
        ("--quiet", False, "Show no progress or warnings."),
        ("--progress", True, "Show progress even when stderr is not a terminal."),
    ):
        group.add_argument(name, dest="verbose", action="store_const", const=value, help=text)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files", argument_default=argparse.SUPPRESS)
    group.add_argument("--drop", **several("COLUMN", "Leave these columns out."))
    group.add_argument("--categorical", **several("COLUMN", "Read these columns as categories, even if numeric."))
    group.add_argument("--na", **several("TEXT", "Further markers of a missing value."))
    group.add_argument("--delimiter", metavar="MARK", help="A character, or tab. Default: found from the file.")
    group.add_argument("--decimal", metavar="MARK", help="The decimal mark. Default: a point.")
    group.add_argument("--thousands", metavar="MARK", help="The mark that groups digits. Default: none.")
    group.add_argument("--encoding", metavar="NAME", help="Such as cp1252 or utf-16. Default: UTF-8.")
    group.add_argument("--date-format", metavar="FORM", help="Such as %%d/%%m/%%Y. ISO dates need none.")
    group.add_argument("--skip-rows", type=int, metavar="N", help="Lines above the header. Default: found.")
    group.add_argument("--skip-footer", type=int, metavar="N", help="Lines below the data.")
