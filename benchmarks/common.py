"""What the benchmarks share: data, timing, ranger and tables."""

import argparse
import platform
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from gpuforest.datasets import make_ordinal

REFERENCE_SETS = (
    "automobile",
    "era",
    "esl",
    "eucalyptus",
    "hearth",
    "mammography",
    "melanoma",
    "supportstudy",
    "vlbw",
    "winequality_red",
)
RSCRIPT = shutil.which("Rscript")


def make_parser(description: str, data_required: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=data_required, help="holds ordinal/, tables/ and codata/")
    return parser


def load_ordinal(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(data / "ordinal" / f"{name}.csv")
    return table.drop(columns="y").to_numpy(float), table["y"].to_numpy()


def load_table(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_csv(data / "tables" / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return table.drop(columns="y").copy(), table["y"].to_numpy()


def load_codata(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
    table = pd.read_csv(data / "codata" / f"{name}.csv.gz")
    codata = pd.read_csv(data / "codata" / f"{name}_codata.csv.gz", index_col=0)
    return table.drop(columns="y").copy(), table["y"].to_numpy(), codata


def simulate(n_rows: int, n_features: int, n_classes: int = 5, discrete: bool = False) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_ordinal(n_rows, n_features=n_features, n_classes=n_classes, random_state=0)
    return (np.clip(X.round(), -1, 1) if discrete else X), y


def seconds(work, rounds: int = 3) -> float:
    """The median time of several runs."""
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def ranger_seconds(X: np.ndarray, y: np.ndarray, n_trees: int, importance: bool = False) -> float:
    """ranger's time for one forest on all cores, as measured inside R; NaN without R."""
    if RSCRIPT is None:
        return np.nan
    with tempfile.NamedTemporaryFile() as file:
        np.column_stack([X, y]).T.tofile(file.name)
        arguments = file.name, *X.shape, n_trees, "permutation" if importance else "none", joblib.cpu_count()
        command = [RSCRIPT, Path(__file__).with_name("ranger.R"), *map(str, arguments)]
        return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {joblib.cpu_count()} cores, Python {platform.python_version()}"


def peak_gigabytes() -> float:
    """This process's peak memory on Linux. `ru_maxrss` would include that of the process that started it."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def show(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    """Print a Markdown table, with numbers to so many significant digits."""

    def cell(value) -> str:
        if not isinstance(value, float):
            return str(value)
        return "" if np.isnan(value) else f"{float(f'{value:.{digits}g}'):,.10g}"

    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    print(f"\n{title}\n", *(f"| {' | '.join(map(cell, row))} |" for row in rows), sep="\n", flush=True)
