"""Compiles each CUDA kernel for the arguments that the back end really passes, and assembles it.

Prints the assembler's report as JSON. It needs no GPU.
"""

import json
import re
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.cuda import CudaDevice
from gpuforest.backends.device import map_arrays
from gpuforest.backends.engine import Engine, put_trees, tally
from gpuforest_kernels.cuda.compiling import cuda
from gpuforest_kernels.records import KEEP, Batch
from problems import Problem


class Recorder(CudaDevice):
    """Notes each launch's argument types, and runs nothing."""

    def __init__(self):
        self.xp, self.n_multiprocessors, self.signatures = np, 1, {}
        self.free_bytes = lambda: 1 << 30

    def launch(self, kernel, n_blocks, lanes, *arguments):
        types = tuple(kernel.typeof_pyval(map_arrays(as_device_array, argument)) for argument in arguments)
        assert self.signatures.setdefault(kernel, types) == types, "a kernel would be compiled twice"


def as_device_array(array):
    interface = array.__array_interface__ | {"version": 3}
    return SimpleNamespace(__cuda_array_interface__=interface)


def record_launches():
    problem, device = Problem().load(CpuDevice(1)), Recorder()
    forest, recipe, engine = problem.forest(), problem.recipe, Engine(device, problem.data.table())
    leaves = forest.leaf_shares()
    problem.data.encoder.encode(problem.examples.features, device)
    for name in ("youden", "rps"):
        engine.score_sets(recipe, problem.sets, problem.objective(name))
    device.grow_trees(engine.table, recipe, Batch(0, 1, 0, KEEP, problem.sets.scores, np.zeros((1, 1, 1), np.int64)))
    engine.tally_oob(forest, recipe.bagging, leaves)
    engine.importance(forest, recipe.bagging, leaves / leaves.max())
    tally(device, problem.data.codes, forest, put_trees(device, forest), leaves)
    return device.signatures


def assemble(ptx, architecture):
    ptxas = next(file.locate() for file in files("nvidia-cuda-nvcc") if file.name == "ptxas")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = [ptxas, "-v", f"-arch={architecture}", "kernel.ptx", "-o", "kernel.cubin"]
        log = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    patterns = {
        "registers": r"Used (\d+) registers",
        "stack_bytes": r"(\d+) bytes stack frame",
        "spilled_bytes": r"(\d+) bytes spill stores",
        "shared_bytes": r"(\d+) bytes smem",
    }
    return {name: max(map(int, re.findall(pattern, log)), default=0) for name, pattern in patterns.items()}


def main(architectures):
    report = {}
    for architecture in architectures:
        capability = divmod(int(architecture.removeprefix("sm_")), 10)
        card = SimpleNamespace(compute_capability=capability)
        sys.modules[cuda.dispatcher.__name__].get_current_device = lambda card=card: card
        for kernel, types in record_launches().items():
            ptx, _ = cuda.compile_ptx(
                kernel.py_func, types, cc=capability, launch_bounds=kernel.targetoptions["launch_bounds"]
            )
            inexact = re.findall(r"\b(?:fma|mad)\.[\w.]*f(?:32|64)|\.approx|\.ftz|div\.full", ptx)
            if kernel.py_func.__name__ not in ("encode", "score_sets"):
                inexact += re.findall(r"\.f64", ptx)[:1]  # numba makes floats of signed and unsigned integers
            report[f"{kernel.py_func.__name__} {architecture}"] = assemble(ptx, architecture) | {"inexact": inexact}
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main(sys.argv[1:] or ["sm_80", "sm_90"])
