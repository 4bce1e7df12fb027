"""Estimated against true class widths, and the effect of the class distribution (supplement E and F)."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from .sizes import SMALL, Size
from .summaries import Report, add_legend, draw_curve, draw_estimates, make_panels, side_by_side, summarise
from .trials import KAPPAS, draw_trial, published

SHAPES = {"large middle": 4.0, "equal": 1.0, "large outer": 0.25}  # a middle class's size over an outer one's


def shaped_widths(n_classes: int, ratio: float) -> np.ndarray:
    depths = np.minimum(np.arange(n_classes), np.arange(n_classes)[::-1])
    return ratio ** (depths / depths.max())


def run(size: Size, data: Path) -> Iterator[dict]:
    for seed, (_, shape, n_classes) in enumerate(product(range(size.n_shaped), SHAPES, size.class_counts)):
        trial, model = (
            draw_trial(size, SMALL, n_classes, shaped_widths(n_classes, SHAPES[shape]), seed),
            published(size, seed),
        )
        searched, naive = trial.test(model), trial.test(published(size, seed, search="none"))
        case = {"shape": shape, "classes": n_classes, "seed": seed} | {
            name: searched[name] - naive[name] for name in KAPPAS
        }
        for number, (true, estimated) in enumerate(zip(trial.truth.class_widths, model.class_widths_, strict=True)):
            yield case | {"class": number + 1, "true": true, "estimated": estimated}


def report(raw: pd.DataFrame) -> Report:
    keys = ["shape", "classes", "seed"]
    gains = raw.groupby(keys, sort=False)[list(KAPPAS)].first()
    offsets = (raw["class"] - (raw["classes"] + 1) / 2).abs()
    places = {"middle": offsets < 1, "outer": offsets == (raw["classes"] - 1) / 2}
    widths = [
        raw[is_there].groupby(keys, sort=False)[["true", "estimated"]].mean().add_prefix(f"{place}, ")
        for place, is_there in places.items()
    ]
    tables = {
        "the width of a class": summarise(pd.concat(widths, axis=1), ["shape", "classes"]),
        "published − naive": summarise(gains, "shape"),
        "published − naive, by number of classes": summarise(gains, ["shape", "classes"]),
    }
    counts = raw["classes"].unique()
    titles = [title for shape in SHAPES for title in (*(f"{shape}, {count} classes" for count in counts), shape)]
    figure, axes = make_panels(titles, len(SHAPES), height=2.2, sharex="col")
    for shape, (*left, right) in zip(SHAPES, np.reshape(axes, (len(SHAPES), -1)), strict=True):
        for ax, count in zip(left, counts, strict=True):
            case = raw[(raw["shape"] == shape) & (raw["classes"] == count)]
            for number, name in enumerate(("estimated", "true")):
                draw_curve(ax, side_by_side(case, ["seed"], "class", name), number, f"{name} width")
            ax.set(ylim=(0, None), xticks=range(1, count + 1))
        left[0].set_ylabel("width")
        draw_estimates(right, gains.loc[shape, ["linear kappa"]], "classes", "")
        right.set_ylabel("classes")
    for ax in left:
        ax.set_xlabel("class")
    right.set_xlabel("linear kappa over naive")
    add_legend(figure, axes[0])
    return tables, figure
