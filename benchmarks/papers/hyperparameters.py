"""Each hyperparameter varied alone, around the published defaults (supplement H)."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from .sizes import FINAL_GRID, Size
from .summaries import Report, add_legend, draw_curve, make_panels, side_by_side, summarise
from .trials import KAPPAS, draw_trial, published

N_CLASSES = 9  # n_permutations is used only where there are more rankings than sets


def run(size: Size, data: Path) -> Iterator[dict]:
    for design, (grid, n_runs) in size.grids.items():
        for seed in range(n_runs):
            for record in _vary(size, design, grid, seed):
                yield {"design": design, "seed": seed} | record


def _vary(size: Size, design: str, grid: dict, seed: int) -> Iterator[dict]:
    trial = draw_trial(size, design, N_CLASSES, "random", seed)
    with tempfile.TemporaryDirectory() as folder:
        # The fits that share the defaults' search read it from this file.
        search = Path(folder, "search.npz")
        model = published(size, seed, checkpoint=search)
        baseline = trial.test(model)
        for name, values in grid.items():
            yield {"parameter": name, "value": getattr(model, name), "is default": True} | dict.fromkeys(KAPPAS, 0.0)
            for value in values:
                changed = published(size, seed, checkpoint=search if name in FINAL_GRID else None, **{name: value})
                changes = {kappa: found - baseline[kappa] for kappa, found in trial.test(changed).items()}
                yield {"parameter": name, "value": value, "is default": False} | changes


def report(raw: pd.DataFrame) -> Report:
    keys = ["design", "parameter", "value"]
    table = summarise(raw[~raw["is default"]].set_index(keys)[list(KAPPAS)], keys)
    designs, parameters = list(raw["design"].unique()), list(raw["parameter"].unique())
    figure, axes = make_panels(parameters, height=3.0, sharey=True)
    for ax, parameter in zip(axes, parameters, strict=True):
        varied = raw[raw["parameter"] == parameter]
        for design, case in varied.groupby("design", sort=False):
            draw_curve(ax, side_by_side(case, ["seed"], "value", "linear kappa"), designs.index(design), design)
        values = varied["value"].unique()
        ax.set_xscale("log")
        ax.set_xticks(values, values, rotation=90)
        ax.minorticks_off()
    axes[0].set_ylabel("change in linear kappa")
    add_legend(figure, axes[0])
    return {"change from the published defaults": table}, figure
