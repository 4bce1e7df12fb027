"""What a report says."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuforest import plot
from gpuforest.analysis.assessment import assess_features
from gpuforest.analysis.effects import effects
from gpuforest.analysis.evaluation import compare
from gpuforest.common.arrays import to_host
from gpuforest.estimators.base import Model
from gpuforest.inputs.labels import place_in
from gpuforest.inputs.tables import as_table, take_rows
from gpuforest.model import summary
from gpuforest.plot.codata import ranked_sources
from gpuforest.plot.performance import read_truth
from gpuforest.report.figures import Picture, draw, if_applicable

N_FEATURES_TRACED, N_SOURCES_DRAWN, N_EFFECTS, N_ASSESSED = 3, 6, 6, 15
N_ROWS_EXPLAINED = 200
LEVELS = (0.8, 0.9, 0.95)


class Section(NamedTuple):
    title: str
    notes: list[str]
    pictures: list[Picture]
    tables: dict[str, pd.DataFrame]


class Given(NamedTuple):
    X: Any
    y: Any
    sample_weight: Any
    groups: Any
    are_training_rows: bool


def sections(model: Model, given: Given) -> Iterator[Section]:
    fitted, guidance = model.records()
    tables, held_out = summary.tables(fitted, guidance), None if given.y is None or given.are_training_rows else given
    if given.are_training_rows:
        yield _validation(model, given)
    yield _predictions(model, held_out)
    if fitted.ordinal and fitted.ordinal.coverage is not None and given.X is not None:
        yield _intervals(model, given)
    yield _features(model, given, {"Leading features": tables["Leading features"]})
    if given.are_training_rows:
        yield from _inference(model, given)
    if given.X is not None:
        yield _explanations(model, given.X)
    if guidance:
        yield _codata(model, {name: tables[name] for name in ("Co-data", "Leading gene sets") if name in tables})
    yield _classes(model, {"Classes": tables["Classes"]})


def _with_interval(table: pd.DataFrame, column: str, low: str = "low", high: str = "high") -> pd.Series:
    cells = table[[column, low, high]].itertuples(index=False)
    return pd.Series(
        ["" if np.isnan(value) else f"{value:.3f} ({a:.3f} to {b:.3f})" for value, a, b in cells], table.index
    )


def _validation(model: Model, given: Given) -> Section:
    table = compare({"this model": model}, given.X, given.y, sample_weight=given.sample_weight, groups=given.groups)
    rival = table.index.unique("model")[1]
    columns = {
        "this model": _with_interval(table.loc["this model"], "value"),
        f"{rival}, less this model": _with_interval(
            table.loc[rival], "difference", "difference_low", "difference_high"
        ),
    }
    note = "Five-fold cross-validation of the whole fit, with 95% intervals. The differences are paired."
    picture = draw(plot.comparison, "Intervals that overlap can still differ when paired.", table)
    return Section(
        "Validation", [note], [picture], {"Metric": pd.DataFrame(columns).rename(lambda name: name.replace("_", " "))}
    )


def _predictions(model: Model, held_out: Given | None) -> Section:
    fitted, rows = model.records()[0], held_out[:2] if held_out else ()
    weights = {"sample_weight": held_out.sample_weight} if held_out else {}
    try:
        pictures = [
            draw(plot.confusion, "Correct predictions lie on the diagonal.", model, *rows, **weights),
            draw(
                plot.calibration,
                "Probabilities near the dotted line mean what they say. Bands are 95%.",
                model,
                *rows,
                **weights,
            ),
        ]
    except plot.NotApplicableError as reason:
        return Section("Predictions", [f"Not shown. {reason}"], [], {})
    if held_out:
        score = f"{fitted.out_of_bag.objective} {model.score(*rows, **weights):.4f} (higher is better)"
        notes = [f"On the rows given: {score}. These figures are honest only if those rows were held out of training."]
    else:
        notes = ["Out of bag: each training row is predicted by the trees that did not see it."]
        if fitted.predictor.calibration:
            notes.append("The calibration was fitted to these same predictions, so new rows may do a little worse.")
    return Section("Predictions", notes, pictures, {})


def _intervals(model: Any, given: Given) -> Section:
    fitted, rows = model.records()[0], {}
    true, order, weights = None, fitted.predictor.labels.order, None
    if given.y is not None:
        true, order, weights = read_truth(fitted, given.X, given.y, given.sample_weight)
    for level in LEVELS:
        lowest, highest = (place_in(order, end) for end in model.predict_interval(to_host(given.X), level))
        rows[f"{level:.0%}"] = row = {"mean classes in a run": np.average(highest - lowest + 1, weights=weights)}
        row["runs of one class"] = np.average(highest == lowest, weights=weights)
        if true is not None and not given.are_training_rows:
            row["true class covered"] = np.average((lowest <= true) & (true <= highest), weights=weights)
    note = "Runs of neighbouring classes that are meant to cover the true one at each level, on the rows given."
    return Section("Grades with confidence", [note], [], {"Level": pd.DataFrame(rows).T.round(3)})


def _features(model: Model, given: Given, tables: dict[str, pd.DataFrame]) -> Section:
    fitted = model.records()[0]
    pictures = [draw(plot.importances, "The features that the trees rely on most.", model)]
    for name in summary.feature_table(fitted).index[: N_FEATURES_TRACED * (given.X is not None)]:
        caption = f"The mean prediction as {name} is changed, with the other features left as they are."
        pictures += if_applicable(
            plot.probabilities_along, caption, model, given.X, name, sample_weight=given.sample_weight
        )
    caution = "The co-data weights saw every row and chose these features, so their lead is optimistic."
    return Section("Features", [caution] * fitted.is_optimistic, pictures, tables)


def _inference(model: Model, given: Given) -> Iterator[Section]:
    options = {"sample_weight": given.sample_weight, "groups": given.groups}
    assessed = assess_features(model, given.X, given.y, **options)
    note = "The rise in cross-validated error when a feature is shuffled, for the whole model."
    picture = draw(plot.assessment, "The intervals are over the sample of rows.", assessed)
    yield Section(
        "Which features matter",
        [note, "The adjustment is Holm's."],
        [picture],
        {"Feature": assessed.head(N_ASSESSED).map("{:.2g}".format)},
    )
    found = effects(model, given.X, given.y, features=assessed.index[:N_EFFECTS].tolist(), **options)
    cells = ["{:.2g} ({:.2g} to {:.2g})".format(*row) for row in found[["effect", "low", "high"]].to_numpy()]
    table = pd.DataFrame(
        {"class": found["class"].map(str).tolist(), "effect": cells}, found["feature"] + ", " + found["change"]
    )
    note = "Average changes in each class's probability, with the other features held fixed."
    yield Section(
        "In which direction",
        [note, "They are associations, not causes."],
        [draw(plot.effects, "Numbers move by one standard deviation.", found)],
        {"Change": table},
    )


def _explanations(model: Model, X: Any) -> Section:
    table = as_table(to_host(X))
    found = model.explain(take_rows(table, np.arange(table.shape[0])[:: -(-table.shape[0] // N_ROWS_EXPLAINED)]))
    pictures = [
        draw(plot.explanation_summary, "Each dot is a row. To the right, the feature raises its score.", found),
        draw(plot.waterfall, "The first row given, feature by feature.", found),
    ]
    return Section("Explanations", [f"Exact Shapley values of the {found.meaning}."], pictures, {})


def _codata(model: Model, tables: dict[str, pd.DataFrame]) -> Section:
    notes, pictures = [], []
    with suppress(plot.NotApplicableError):
        sources = ranked_sources(model)
        for name in sources[:N_SOURCES_DRAWN]:
            caption = f"Where {name} has an effect above zero, features are expected to be used more."
            pictures.append(draw(plot.codata_curves, caption, model, name))
        if len(sources) > N_SOURCES_DRAWN:
            notes.append(f"The {N_SOURCES_DRAWN} most influential of the {len(sources)} sources kept are drawn.")
    caption = "A higher γ keeps fewer features. The criterion is optimistic, as the co-data weights saw every row."
    return Section("Co-data", notes, pictures + if_applicable(plot.gamma_path, caption, model), tables)


def _classes(model: Model, tables: dict[str, pd.DataFrame]) -> Section:
    pictures = [
        *if_applicable(plot.class_widths, "How much of the latent scale each class takes up.", model),
        *if_applicable(plot.candidate_scores, "If the scores are close, the widths matter little.", model),
    ]
    return Section("Classes", [], pictures, tables)
