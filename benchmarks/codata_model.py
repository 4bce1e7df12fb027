"""Compare the screening statistics and the co-data model with R's CoRF 0.1.0, on R's own split counts.

    python benchmarks/codata_model.py DATA_FOLDER REFERENCE_FOLDER

Exits with status 1 if a comparison fails.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gpuforest.codata.model import fit_codata_model
from gpuforest.codata.screening import screen
from gpuforest.codata.sources import read_sources

# Each source's relation and R's t statistic, which was recorded to two decimals.
STUDIES = {
    "verlaat64": {"pval_farkas": ("decreasing", -17.80), "coeff_farkas": ("linear", 7.16)},
    "mirna": {
        "fdr_metastasis": ("decreasing", -13.98),
        "fdr_primary": ("decreasing", -14.73),
        "sd_group": ("linear", -4.87),
    },
    "wurdinger": {
        "platelet_gene": ("linear", 3.85),
        "immune_1": ("linear", 18.42),
        "tf_1": ("linear", 13.66),
    },
}


def report(study: str, finding: str, passed: bool) -> bool:
    print(f"{study:<10} {finding:<62} {'ok' if passed else 'FAILED'}")
    return passed


def compare(study: str, data: Path, reference: Path) -> bool:
    relations = {name: relation for name, (relation, _) in STUDIES[study].items()}
    codata = pd.read_csv(data / "codata" / f"{study}_codata.csv.gz")[list(relations)]
    in_r = pd.read_csv(reference / f"{study}_codata_model.csv.gz")
    counts, fitted_in_r = in_r["split_count"].to_numpy(), in_r["fitted"].to_numpy()
    sources = read_sources(codata, relations, None, len(codata))

    passed = True
    for name, t in screen(sources, counts, "binomial")["statistic"].items():
        t_in_r = STUDIES[study][name][1]
        passed &= report(study, f"t of {name}: {t:.3f} (R: {t_in_r:.2f})", abs(t - t_in_r) < 0.01)
    fitted = fit_codata_model(sources, counts, "binomial").probabilities
    if set(relations.values()) == {"linear"}:
        error = np.abs(fitted / fitted_in_r - 1).max()
        return passed & report(study, f"linear fit, largest relative error: {error:.1e}", error <= 1e-4)
    correlation = np.corrcoef(fitted, fitted_in_r)[0, 1]
    return passed & report(study, f"spline fit, correlation with R's: {correlation:.4f}", correlation >= 0.98)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds codata/NAME_codata.csv.gz")
    parser.add_argument("reference", type=Path, help="the folder that holds NAME_codata_model.csv.gz")
    arguments = parser.parse_args()
    results = [compare(study, arguments.data, arguments.reference) for study in STUDIES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
