import sys
from pathlib import Path

if __name__ == "__main__":
    # Running a folder puts that folder on the path, but this package and common.py lie one above it.
    sys.path[0] = str(Path(__file__).parents[1])
    from papers.command import main

    main()
