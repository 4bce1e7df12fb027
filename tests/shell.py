"""What the tests of the command line share."""

import io
import sys

import numpy as np
import pyarrow.csv

from gpuforest import load

GRADES = ["low", "mid", "high"]
SMALL = {"n_sets": 6, "n_best_sets": 2, "n_prior_estimators": 5, "n_estimators": 20, "random_state": 1}
COMMAND = [sys.executable, "-m", "gpuforest"]


def flags(parameters):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in parameters.items())


DATA = "data.csv --target grade --drop id"
ORDERED = f"{DATA} --class-order low mid high"
FIT = f"fit {ORDERED} -o model.gpf {flags(SMALL)}"


def parsed(text):
    options = pyarrow.csv.ConvertOptions(column_types={"id": "string"})
    return pyarrow.csv.read_csv(io.BytesIO(text.encode()), convert_options=options).to_pandas()


def assert_saved_model_is(expected, X):
    model = load("model.gpf")
    assert type(model) is type(expected)
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
