"""Puts a report's sections on one page."""

import warnings
from importlib import resources
from typing import IO, Any

from gpuforest.common.errors import InputError, import_extra
from gpuforest.common.files import Place, replacing
from gpuforest.common.version import VERSION
from gpuforest.estimators.base import Model
from gpuforest.model import summary
from gpuforest.plot.canvas import fit_of
from gpuforest.report.sections import Given, sections

# Text stays text, so that the browser's fonts draw every script. A fixed salt makes the page repeatable.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "gpuforest"}


def write_report(
    model: Model,
    path: Place | IO[bytes],
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    refit: bool = False,
) -> None:
    """Write a page of the model's facts, tables and plots, which needs no network and runs no script.

    With X it also explains those rows, and shows the class probabilities along the leading features. With X and y it
    judges the predictions on them, so they should be held out. With `refit` they are the training rows instead, on
    which it runs `compare`, `assess_features` and `effects`.
    """
    if (X is None and y is not None) or (refit and y is None):
        raise InputError(
            "y was given without X, or refit without both. Pass both, or neither to use the out-of-bag predictions."
        )
    jinja2, style = import_extra("jinja2", "plot"), import_extra("matplotlib.style", "plot")
    source = resources.files(__package__).joinpath("page.html.j2").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    with replacing(path) as temporary, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        page = template.render(
            title=type(model).__name__,
            facts=summary.facts(fit_of(model), model.records()[1]),
            sections=list(sections(model, Given(X, y, sample_weight, groups, refit))),
            as_text=summary.as_text,
            version=VERSION,
        )
        temporary.write_text(page, encoding="utf-8", errors="replace")
