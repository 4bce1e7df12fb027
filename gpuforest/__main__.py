"""`python -m gpuforest`."""

import sys

from gpuforest.cli import main

if __name__ == "__main__":
    sys.exit(main())
