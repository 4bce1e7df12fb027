"""A fitted model in a few lines of text."""

import numpy as np
import pandas as pd

from gpuforest.model.records import FittedForest, Guidance

N_TOP_FEATURES = 10


def summarise(title: str, fitted: FittedForest, guidance: Guidance | None) -> str:
    found = facts(fitted, guidance)
    width = max(map(len, found))
    lines = [title, *(f"  {name:{width}}  {text}" for name, text in found.items())]
    for name, table in tables(fitted, guidance).items():
        lines += ["", name, *(f"  {line}" for line in as_text(table).to_string().splitlines())]
    return "\n".join(lines)


def tables(fitted: FittedForest, guidance: Guidance | None) -> dict[str, pd.DataFrame]:
    found = {"Classes": class_table(fitted), "Leading features": feature_table(fitted).head(N_TOP_FEATURES)}
    if guidance:
        # The paper's p-value would be read as evidence about the outcome, which it is not.
        table = guidance.screening.rename_axis(None)
        is_honest = "usage_p_value" in table and table["p_value"].notna().any()
        table = table[["relation", "statistic", *["p_value"] * int(is_honest), "kept"]]
        found["Co-data"] = table.rename(
            columns={"statistic": "use by trees (t or F)", "p_value": "p, outcome shuffled"}
        )
    if guidance and guidance.gene_sets is not None:
        found["Leading gene sets"] = guidance.gene_sets.head(N_TOP_FEATURES).rename_axis(None)
    return found


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its cells written out."""

    def write(cell: object) -> str:
        if isinstance(cell, bool):
            return "yes" if cell else "no"
        return "" if cell is None or cell != cell else format(cell, {float: ".4g", int: ","}.get(type(cell), ""))

    return table.astype(object).map(write)


def facts(fitted: FittedForest, guidance: Guidance | None) -> dict[str, str]:
    predictor, figures = fitted.predictor, fitted.out_of_bag
    found = {
        "Data": f"{fitted.n_rows:,} rows, {len(fitted.split_counts):,} features, {len(predictor.class_shares)} classes",
        **({"Copies": f"{fitted.n_merged:,} rows were merged with rows that they repeat"} if fitted.n_merged else {}),
        "Forest": f"{len(predictor.forest.roots):,} trees, grown on the {fitted.backend} back end",
    }
    if parts := fitted.ordinal:
        settings = (f"({count}, {size})" for count, size in parts.settings)
        found["Tree settings"] = "(max_features, min_node_size) = " + ", ".join(settings)
        found["Width search"] = f"{len(parts.search.scores):,} sets" if len(parts.search.scores) else "none"
        calibrated = "calibrated" if predictor.calibration else "uncalibrated"
        found["Decision"] = f"{parts.decision}, for {figures.objective}; {calibrated} probabilities"
    if guidance and guidance.gamma is None:
        found["Guidance"] = f"none: {guidance.unguided_reason}"
    elif guidance:
        found["Guidance"] = f"gamma {guidance.gamma:.3g}, {np.count_nonzero(guidance.feature_weights):,} features kept"
    if fitted.is_optimistic:
        found["Out of bag"] = "not shown, as the co-data weights saw every row; cross-validate with evaluate"
    elif np.isnan(figures.score):
        found["Out of bag"] = "no score, as too few rows were ever out of bag; grow more trees"
    else:
        weighted = "" if figures.weighted_confusion is None else "weighted "
        found["Out of bag"] = f"{weighted}{figures.objective} {figures.score:.4f} (higher is better)"
    return found


def class_table(fitted: FittedForest) -> pd.DataFrame:
    table = pd.DataFrame({"share": fitted.predictor.class_shares}, fitted.predictor.labels.observed)
    if fitted.ordinal and fitted.ordinal.class_widths is not None:
        table["width"] = fitted.ordinal.class_widths
    return table


def feature_table(fitted: FittedForest) -> pd.DataFrame:
    """The features, by importance if it was measured and by splits otherwise."""
    columns = {**({"importance": fitted.importance.values} if fitted.importance else {}), "splits": fitted.split_counts}
    table = pd.DataFrame(columns, fitted.predictor.encoder.schema.shown_names())
    return table.sort_values(next(iter(columns)), ascending=False, kind="stable")
