"""A fitted model as one self-contained HTML page."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import resources
from importlib.util import find_spec
from typing import Any, NamedTuple

from gpuforest import __version__, plot
from gpuforest.common.files import replacing
from gpuforest.model import summary
from gpuforest.plot.canvas import FIGURE
from gpuforest.plot.codata import ranked_sources

if not find_spec("jinja2"):
    raise ImportError("Reports need Jinja2. In a clone of gpuforest, run: pip install '.[plot]'")

import jinja2
from matplotlib import style
from matplotlib.figure import Figure

N_FEATURES_TRACED = 3
N_SOURCES_DRAWN = 6
# Text stays text, so that the browser's fonts draw every script. A fixed salt makes the page repeatable.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "gpuforest"}


class Picture(NamedTuple):
    title: str
    caption: str
    svg: str  # in base 64


class Section(NamedTuple):
    title: str
    notes: list[str]
    pictures: list[Picture]
    table: str | None = None  # its title in summary.tables


def write_report(model: Any, path: str | os.PathLike[str], X: Any = None, y: Any = None) -> None:
    """Write a page of the model's facts, tables and plots, which needs no network and runs no script.

    With X it also shows the class probabilities along the leading features. With X and y it judges the
    predictions on those rows, which should be held out, instead of out of bag.
    """
    if X is None and y is not None:
        raise ValueError("y was given without X. Pass both, or neither to use the out-of-bag predictions.")
    source = resources.files(__package__).joinpath("page.html.j2").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    with replacing(path) as temporary, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        page = template.render(
            title=type(model).__name__,
            facts=summary.facts(model),
            tables={title: summary.as_text(table) for title, table in summary.tables(model).items()},
            sections=list(_sections(model, X, y)),
            version=__version__,
        )
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _sections(model: Any, X: Any, y: Any) -> Iterator[Section]:
    yield _predictions(model, None if y is None else X, y)
    yield _features(model, X)
    if summary.forest_of(model) is not model:
        yield _codata(model)
    yield _classes(model)


def _predictions(model: Any, X: Any, y: Any) -> Section:
    forest = summary.forest_of(model)
    try:
        pictures = [
            _draw(partial(plot.confusion, model, X, y), "Correct predictions lie on the diagonal."),
            _draw(partial(plot.calibration, model, X, y), "Probabilities near the dotted line mean what they say."),
        ]
    except plot.NotApplicableError as reason:
        return Section("Predictions", [f"Not shown. {reason}"], [])
    if X is not None:
        score = f"{summary.objective_name(forest)} {model.score(X, y):.4f} (higher is better)"
        notes = [f"On the rows given: {score}. These figures are honest only if those rows were held out of training."]
    else:
        notes = ["Out of bag: each training row is predicted by the trees that did not see it."]
        if forest.predictor_.calibration:
            notes.append("The calibration was fitted to these same predictions, so new rows may do a little worse.")
    return Section("Predictions", notes, pictures)


def _features(model: Any, X: Any) -> Section:
    forest = summary.forest_of(model)
    pictures = [_draw(partial(plot.importances, model), "The features that the forest relies on most.")]
    if X is not None:
        for name in summary.feature_table(forest).index[:N_FEATURES_TRACED]:
            caption = f"The mean prediction as {name} is changed, with the other features left as they are."
            pictures += _if_applicable(partial(plot.probabilities_along, model, X, name), caption)
    caution = "The co-data weights saw every row and chose these features, so their lead is optimistic."
    return Section("Features", [caution] if forest.oob_is_optimistic_ else [], pictures, "Leading features")


def _codata(model: Any) -> Section:
    notes, pictures = [], []
    with suppress(plot.NotApplicableError):
        sources = ranked_sources(model)
        for name in sources[:N_SOURCES_DRAWN]:
            caption = f"Where {name} has an effect above zero, features are expected to be used more."
            pictures.append(_draw(partial(plot.codata_curves, model, name), caption))
        if len(sources) > N_SOURCES_DRAWN:
            notes.append(f"The {N_SOURCES_DRAWN} most influential of the {len(sources)} sources kept are drawn.")
    caption = "A higher γ keeps fewer features. The criterion is optimistic, as the co-data weights saw every row."
    return Section("Co-data", notes, pictures + _if_applicable(partial(plot.gamma_path, model), caption), "Co-data")


def _classes(model: Any) -> Section:
    pictures = [
        *_if_applicable(partial(plot.class_widths, model), "How much of the latent scale each class takes up."),
        *_if_applicable(partial(plot.candidate_scores, model), "If the scores are close, the widths matter little."),
    ]
    return Section("Classes", [], pictures, "Classes")


def _if_applicable(draw: Callable[..., Any], caption: str) -> list[Picture]:
    try:
        return [_draw(draw, caption)]
    except plot.NotApplicableError:
        return []


def _draw(draw: Callable[..., Any], caption: str) -> Picture:
    figure, svg = Figure(**FIGURE), io.BytesIO()
    title = draw(ax=figure.add_subplot()).get_title().replace("\n", ". ")
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Picture(title, caption, base64.b64encode(svg.getvalue()).decode())
