"""Checks that CUDA equals the CPU bit for bit, then prints the throughput table.

It runs from a bare checkout, with no install and no network, wherever CuPy, numba-cuda, scikit-learn, pandas,
pyarrow, psutil, pytest and hypothesis are present. With --data it also compares whole fits of real tables. It exits
with a failure if there is no GPU or if a result differs.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[1:1] = [str(ROOT), str(ROOT / "kernels")]


def main() -> int:
    from common import describe_machine, make_parser, show
    from gpuforest.backends import why_unavailable
    from same_on_gpu import all_are_equal
    from search import measure_all

    data = make_parser(__doc__, data_required=False).parse_args().data
    if reason := why_unavailable("cuda"):
        print(f"No check was run: {reason}.", file=sys.stderr)
        return 1
    import cupy

    status = subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/backends"], cwd=ROOT).returncode
    status |= bool(data) and not all_are_equal(data)
    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    show(f"Trees a second on {card}; {describe_machine()}", measure_all(data, more=True, peers=False, rounds=1))
    return status


if __name__ == "__main__":
    sys.exit(main())
