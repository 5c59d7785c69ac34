"""Print the speed benchmarks as Markdown tables: `make bench`, or `make bench PARTS=repaint`."""

import sys
from importlib import import_module
from pathlib import Path

PARTS = (
    "baselines",
    "auto_speed",
    "features",
    "files",
    "user_files",
    "large_photograph",
    "imports",
    "opening",
    "transfers",
    "repaint",
    "drags",
    "classroom",
)

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1] / "tests"))  # what they share with the tests
    for part in sys.argv[1:] or PARTS:
        import_module(part).main()
