"""The commands that describe this machine: what it has, and how fast it is."""

import json
import platform
from argparse import Namespace
from contextlib import suppress
from importlib import metadata
from typing import Any

import joblib
import pandas as pd

from gpuforest import throughput
from gpuforest.backends import BACKENDS, why_unavailable
from gpuforest.cli.data import read_fit_input
from gpuforest.cli.output import note
from gpuforest.common.errors import InputError, UsageError
from gpuforest.common.version import VERSION
from gpuforest.datasets import make_ordinal

SIZES = [(200, 65), (2_000, 50), (20_000, 50)]
_PACKAGES = (
    *("numpy", "numba", "pandas", "pyarrow", "scipy", "scikit-learn", "distributed", "matplotlib"),
    *("numba-cuda", "cupy", "cupy-cuda12x", "cupy-cuda13x", "cuml", "cuml-cu12", "cuml-cu13"),
)


def info(args: Namespace) -> None:
    """Show the versions, the devices, and why a back end is unavailable."""
    found = _describe_machine()
    if args.json:
        print(json.dumps(found, indent=2))
        return
    gpus = [f"{gpu['name']}, {gpu['memory_bytes'] / 2**30:.1f} GiB" for gpu in found["gpus"]]
    lines = found["versions"] | {"platform": found["platform"], "cores": found["cores"]}
    lines["GPUs"] = "; ".join(gpus) or "none usable"
    for name, status in found["backends"].items():
        lines[f"back end {name}"] = "available" if status["available"] else f"unavailable: {status['reason']}"
    print("\n".join(f"{name:15}{value}" for name, value in lines.items()))


def _describe_machine() -> dict[str, Any]:
    versions = {"gpuforest": VERSION, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "versions": versions,
        "platform": platform.platform(),
        "cores": joblib.cpu_count(),
        "gpus": _gpus(),
        "backends": {
            name: {"available": not why_unavailable(name), "reason": why_unavailable(name)} for name in BACKENDS
        },
    }


def _gpus() -> list[dict[str, Any]]:
    if why_unavailable("cuda"):
        return []
    from cupy.cuda import runtime

    cards = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
    return [{"name": card["name"].decode(), "memory_bytes": card["totalGlobalMem"]} for card in cards]


def bench(args: Namespace) -> None:
    """Measure the trees a second that each back end grows in the published search."""
    if (args.data is None) != (args.target is None):
        raise UsageError("DATA and --target go together.")
    n_jobs = getattr(args, "n_jobs", None)
    parameters = {"n_jobs": n_jobs}
    if args.data is None:
        problems = [make_ordinal(rows, n_features=width, random_state=0) for rows, width in args.size or SIZES]
    else:
        examples = read_fit_input(args)
        problems, parameters["class_order"] = [(examples.X, examples.y)], examples.class_order
    results, unavailable = [], {}
    for backend in dict.fromkeys(args.backend or BACKENDS):
        if reason := why_unavailable(backend):
            unavailable[backend] = reason
            continue
        try:
            for X, y in problems:
                note(f"Timing {backend} on {X.shape[0]:,} x {X.shape[1]:,}", args.verbose)
                speed = round(throughput.measure(X, y, backend, seconds=args.seconds, **parameters), 1)
                results.append({"backend": backend, "rows": len(X), "features": X.shape[1], "trees_per_second": speed})
        except InputError as error:
            # cuML refuses some data that the others take, such as missing values.
            if not results:
                raise
            unavailable[backend] = str(error)
    reasons = [f"{backend} is unavailable: {reason}" for backend, reason in unavailable.items()]
    if not results:
        raise InputError("\n".join(reasons))
    if args.json:
        machine = _describe_machine()
        print(
            json.dumps({"results": results, "unavailable": unavailable, "n_jobs": n_jobs, "machine": machine}, indent=2)
        )
    else:
        print(pd.DataFrame(results).to_string(index=False, float_format="{:,.0f}".format), *reasons, sep="\n")
