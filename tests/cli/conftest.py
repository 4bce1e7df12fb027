import numpy as np
import pandas as pd
import pytest

from gpuforest.cli import main
from shell import GRADES


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", "b", "c"])
    frame["site"] = rng.choice(["north", "south", "Zürich"], 90)
    frame["code"] = rng.choice([7, 20, 100, 3], 90)
    frame["grade"] = pd.qcut(frame.a + (frame.code == 20) + rng.normal(size=90) / 2, 3, GRADES).astype(str)
    frame["id"] = ["NA", "1.50", *(f"{i:03}" for i in range(88))]
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def X(table):
    return table.drop(columns=["grade", "id"])


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        found = main(line.split())
        output = capsys.readouterr()
        assert found == code, output.err
        assert not (code and output.out)
        return output.err if code else output.out

    return run
