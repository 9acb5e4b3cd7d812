"""python benchmarks/hub.py [EXAM_FOLDER] [--json]

Python searches a script's own folder first, where this file would hide the `hub` package from every
benchmark. So it puts the checkout ahead, and steps aside if it was imported in the package's place.
"""

import importlib
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

if __name__ == "hub":
    del sys.modules["hub"]
    importlib.import_module("hub")
elif __name__ == "__main__":
    import typer

    from benchmarks.hub_load import main

    typer.run(main)
