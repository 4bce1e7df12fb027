"""Times whole commands on CSV files, and measures their peak memory on Linux."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from common import describe_machine, show, simulate
from gpuforest.datasets import make_codata

# A child's peak would include that of a large parent, so the command reports its own.
COMMAND = """
from gpuforest.cli import main
from common import peak_gigabytes
assert main() == 0
print(peak_gigabytes())
"""


def timed(code: str, *arguments: str, **variables: str) -> tuple[float, str]:
    environment, started = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables, time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True, env=environment)
    return time.perf_counter() - started, done.stdout.decode()


def run(line: str) -> tuple[float, float]:
    """Seconds and gigabytes."""
    elapsed, output = timed(COMMAND, *line.split())
    return elapsed, float(output.split()[-1])


def write(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame(X.round(5)).add_prefix("x").assign(y=y)
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), "data.csv")
    return frame


def whole_commands() -> None:
    rows = {}
    for n_rows, n_features, n_classes in ((300, 20, 4), (100, 20_000, 3), (50_000, 15, 6)):
        lines = {"fit": "fit data.csv --target y -o model.gpf", "predict": "predict model.gpf data.csv -o out.csv"}
        lines |= {"report": "report model.gpf -o report.html", "evaluate": "evaluate data.csv --target y"}
        if n_rows < 10_000:
            lines["fit --published"] = f"{lines['fit']} --published"
        if n_rows < n_features:
            X, y, codata = make_codata(n_rows, n_features=n_features, n_classes=n_classes, effect=0.4, random_state=0)
            codata.add_prefix("x", axis=0).to_csv("codata.csv")
            lines["fit --codata"] = f"{lines['fit']} --codata codata.csv"
        else:
            X, y = simulate(n_rows, n_features, n_classes)
        write(X, y)
        rows[f"{n_rows:,} × {n_features:,}"] = {name: run(line)[0] for name, line in lines.items()}
    show("Whole commands, seconds", pd.DataFrame(rows).T.rename_axis("data"), 2)


def streaming() -> None:
    write(*simulate(5000, 15))
    run("fit data.csv --target y -o model.gpf --n-estimators 200 --random-state 0")
    rows = {}
    for n_rows in (300_000, 3_000_000):
        write(*simulate(n_rows, 15)).to_parquet("data.parquet")
        for suffix in ("csv", "parquet"):
            rows[f"{n_rows:,} × 15, {suffix}"] = run(f"predict model.gpf data.{suffix} -o out.{suffix}")
    show("predict, with 200 trees", pd.DataFrame(rows, ["seconds", "peak GB"]).T.rename_axis("rows"), 2)


def start_up() -> None:
    code = "import gpuforest as g; X, y = g.datasets.make_ordinal(50); g.OrdinalForestClassifier().fit(X, y).predict(X)"
    first, *later = (timed(code, NUMBA_CACHE_DIR=str(Path("cache").resolve()))[0] for _ in range(4))
    table = pd.Series({"first, which compiles": first, "later": float(np.median(later))}, name="seconds")
    show("A process that imports, fits 50 rows and predicts", table.rename_axis("process").to_frame(), 2)


if __name__ == "__main__":
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write(*simulate(50, 5))
        for line in ("fit data.csv --target y -o model.gpf", "predict model.gpf data.csv"):  # compiles the kernels
            run(line)
        for section in (whole_commands, streaming, start_up):
            section()
