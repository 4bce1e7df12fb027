"""Trees a second in the published width search, on each back end that runs here and for the peers."""

import statistics
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from common import describe_machine, load_ordinal, make_parser, ranger_seconds, seconds, show, simulate
from gpuforest.backends import BACKENDS, why_unavailable
from gpuforest.throughput import measure


def workloads(data: Path | None, more: bool):
    """Without the data folder, simulations of the same shapes stand in for the real tables."""

    def real(name: str, *shape: int):
        return (name, *load_ordinal(data, name)) if data else ("simulated", *simulate(*shape))

    yield real("hearth", 294, 10)
    yield "simulated", *simulate(400, 65)
    yield "simulated", *simulate(200, 1015)
    yield real("winequality_white", 4898, 11, 7)
    if more:
        yield real("diamonds", 53_940, 9)
        yield "simulated, 2 classes", *simulate(50, 5, 2)
        yield "simulated, 3 values a feature", *simulate(2000, 200, 4, discrete=True)
        yield "simulated, 30 classes", *simulate(10_000, 30, 30)
        yield "simulated", *simulate(100, 50_000, 3)


def scikit_learn_rate(X: np.ndarray, y: np.ndarray) -> float:
    """One thread's rate times the cores, which is more than its own threads or processes reach."""
    forest = RandomForestRegressor(30, max_features="sqrt", min_samples_split=6, oob_score=True, random_state=0)
    return joblib.cpu_count() * forest.n_estimators / seconds(lambda: forest.fit(X, y))


def measure_all(data: Path | None, more: bool, peers: bool = True, rounds: int = 3) -> pd.DataFrame:
    backends, rows = [backend for backend in BACKENDS if not why_unavailable(backend)], {}
    for name, X, y in workloads(data, more):
        row = {name: statistics.median(measure(X, y, name, seconds=1) for _ in range(rounds)) for name in backends}
        if "cuda" in row:
            row["cuda / cpu"] = row["cuda"] / row["cpu"]
        if peers:
            row |= {"ranger": 100 / ranger_seconds(X, y, 100), "scikit-learn": scikit_learn_rate(X, y)}
            row["cpu / ranger"] = row["cpu"] / row["ranger"]
        rows[f"{name}, {len(X):,} × {X.shape[1]:,}"] = row
    return pd.DataFrame(rows).T.rename_axis("data")


def draw(table: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    ratios = table[[name for name in (*BACKENDS, "scikit-learn") if name in table]].div(table["ranger"], axis=0)
    ratios.rename(columns={name: f"gpuforest, {name}" for name in BACKENDS}).plot.barh(ax=axes, width=0.8)
    for bars in axes.containers:
        axes.bar_label(bars, fmt="{:.1f}", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="Speed of the width search (ranger = 1)", ylabel="")
    axes.margins(x=0.08)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


if __name__ == "__main__":
    parser = make_parser(__doc__, data_required=False)
    parser.add_argument("--more", action="store_true", help="add five other shapes to the four reference workloads")
    parser.add_argument("--chart", type=Path, help="draw the ratios to ranger into this file")
    arguments = parser.parse_args()
    table = measure_all(arguments.data, arguments.more)
    show(f"Trees a second on {describe_machine()}", table)
    print(f"\nGeometric mean of cpu / ranger: {np.exp(np.log(table['cpu / ranger']).mean()):.1f}")
    if arguments.chart:
        draw(table, arguments.chart)
