"""The commands and their arguments."""

import argparse
import re
from collections.abc import Callable

from gpuforest.backends import BACKENDS
from gpuforest.cli import analyses, commands, demo, machine
from gpuforest.cli.options import add_declared, add_estimator_options, add_objective, add_options, several, value_reader
from gpuforest.common.rules import LEVEL, NOT_NEGATIVE, whole
from gpuforest.common.version import VERSION

_DATA = "A file, folder, pattern or URL with a row for each example, or - for standard input."
_MODEL = "A file or URL that `gpuforest fit` or save() wrote."
_TABLE = "A .csv, .tsv or .parquet file or URL. Default: stdout."


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpuforest", description="Ordinal forests and co-data guided forests, on the GPU or the CPU."
    )
    parser.add_argument("--version", action="version", version=f"gpuforest {VERSION}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], usage: str, text: str) -> argparse.ArgumentParser:
        name = run.__name__
        usage = " ".join(f"gpuforest {name} {usage} [options]".split())
        added = subparsers.add_parser(name, help=text, description=text, usage=usage, allow_abbrev=False)
        added.prog = f"gpuforest {name}"
        added.set_defaults(run=run)
        _add_verbosity(added)
        return added

    def analysis(
        run: Callable[[argparse.Namespace], None], text: str, *adders: Callable[..., None]
    ) -> argparse.ArgumentParser:
        added = command(run, "DATA --target COLUMN", text)
        _add_examples(added)
        added.add_argument("-o", "--output", metavar="FILE", help=_TABLE)
        for add in (_add_json, *adders):
            add(added)
        add_estimator_options(added, left_out=["checkpoint"])  # A checkpoint holds one search, not one a fold.
        _add_reading(added)
        return added

    _add_fit(
        command(commands.fit, "DATA --target COLUMN --output MODEL", "Fit a forest, save it, and print its summary.")
    )
    _add_predict(command(commands.predict, "MODEL DATA", "Write each row's class and class probabilities."))
    _add_explain(command(commands.explain, "MODEL DATA", "Write each row's Shapley values."))
    evaluate = analysis(analyses.evaluate, "Cross-validate a fit.", _add_folds, _add_repeats)
    evaluate.add_argument("--predictions", metavar="FILE", help="Write the out-of-fold predictions here.")
    text = "Cross-validate a fit beside proportional odds and the class shares."
    compare = analysis(analyses.compare, text, _add_folds, _add_repeats, _add_plot)
    compare.add_argument(
        "--against", choices=analyses.RIVALS, default=[], **several("NAME", "Also any of: %(choices)s.")
    )
    analysis(analyses.assess, "Test which features matter.", _add_folds, _add_features, _add_plot)
    analysis(analyses.effects, "Estimate each feature's effect on each class.", _add_folds, _add_features, _add_plot)
    analysis(
        analyses.select, "Choose a stable panel of features, or with --k the leading ones.", _add_selection, _add_plot
    )
    _add_report(command(commands.report, "MODEL --output PAGE", "Draw a model on one self-contained HTML page."))
    _add_bench(
        command(
            machine.bench, "[DATA --target COLUMN]", "Measure each back end's trees a second in the published search."
        )
    )
    _add_json(command(machine.info, "", "Show the versions, the devices, and why a back end is unavailable."))
    add_options(command(demo.demo, "", "Fit the published and the default forest on survey data."), "backend", "n_jobs")
    return parser


def _add_fit(parser: argparse.ArgumentParser) -> None:
    _add_examples(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="The file or URL to save the model to.")
    parser.add_argument(
        "--training-rows", action="store_true", help="Also save each row's class and OOB probabilities."
    )
    add_estimator_options(parser)
    _add_reading(parser)


def _add_rows(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("-o", "--output", metavar="FILE", help=_TABLE)
    parser.add_argument("--keep", default=[], **several("COLUMN", "Copy these columns, such as ids, to the output."))
    add_options(parser, "n_jobs")
    _add_reading(parser)


def _add_predict(parser: argparse.ArgumentParser) -> None:
    _add_rows(parser)
    parser.add_argument("--latent", action="store_true", help="Add the ordinal forest's mean class score.")
    parser.add_argument("--cumulative", action="store_true", help="Add the chance of each class or a higher one.")
    text = "Add the lowest and the highest of a run of classes that covers the true one this often, such as 0.9."
    parser.add_argument("--interval", type=value_reader([LEVEL]), metavar="LEVEL", help=text)
    parser.add_argument("--by-class", action="store_true", help="Make that hold within each class.")
    add_objective(parser)


def _add_explain(parser: argparse.ArgumentParser) -> None:
    _add_rows(parser)
    _add_plot(parser)


def _add_folds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--n-folds", type=value_reader([whole(2)]), default=5, metavar="N", help="Default: 5.")


def _add_repeats(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--n-repeats", type=value_reader([whole(1)]), default=1, metavar="N", help="Default: 1.")


def _add_features(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--features", **several("COLUMN", "Only these features. Default: all."))


def _add_selection(parser: argparse.ArgumentParser) -> None:
    add_declared(parser.add_argument_group("selection"), analyses.STABLE_OPTIONS | analyses.TOP_OPTIONS)


def _add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help="Also draw the result, as .png, .pdf or .svg.")


def _add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("-o", "--output", required=True, metavar="PAGE", help="The HTML file or URL to write.")
    parser.add_argument("--data", metavar="FILE", help="Held-out rows to show the model on.")
    parser.add_argument("--target", metavar="COLUMN", help="The column of --data that holds the true classes.")
    _add_weights_and_groups(parser)
    text = "--data are the training rows: cross-validate on them, and assess the features and their effects."
    parser.add_argument("--refit", action="store_true", help=text)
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
    _add_weights_and_groups(parser)


def _add_weights_and_groups(parser: argparse.ArgumentParser) -> None:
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
    matrix = parser.add_argument_group("expression matrices")
    matrix.add_argument("--features-in-rows", action="store_true", help="The data has a column for each sample.")
    matrix.add_argument("--outcome", metavar="FILE", help="A row for each sample, matched by name, with the target.")
    matrix.add_argument(
        "--covariates", default=[], **several("COLUMN", "Features from --outcome, or from an .h5ad's obs.")
    )
    group = parser.add_argument_group("reading files", argument_default=argparse.SUPPRESS)
    group.add_argument("--drop", **several("COLUMN", "Leave these columns out."))
    group.add_argument("--categorical", **several("COLUMN", "Read these columns as categories, even if numeric."))
    group.add_argument("--na", **several("TEXT", "Further markers of a missing value."))
    group.add_argument("--delimiter", metavar="MARK", help="A character, or tab. Default: found from the file.")
    group.add_argument("--decimal", metavar="MARK", help="The decimal mark. Default: a point.")
    group.add_argument("--thousands", metavar="MARK", help="The mark that groups digits. Default: none.")
    group.add_argument("--encoding", metavar="NAME", help="Such as cp1252 or utf-16. Default: UTF-8.")
    group.add_argument("--date-format", metavar="FORM", help="Such as %%d/%%m/%%Y. ISO dates need none.")
    group.add_argument("--sheet", metavar="NAME", help="Of a workbook that has several.")
    group.add_argument("--skip-rows", type=int, metavar="N", help="Lines above the header. Default: found.")
    group.add_argument("--skip-footer", type=int, metavar="N", help="Lines below the data.")
