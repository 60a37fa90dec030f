"""The command line that all the examples share."""

import argparse
import inspect
from pathlib import Path


def run(main):
    """Call `main`, with a data file if it takes one and one is given, and save its figure."""
    name = Path(inspect.getfile(main)).stem
    parser = argparse.ArgumentParser(description=inspect.getmodule(main).__doc__)
    if "path" in inspect.signature(main).parameters:
        parser.add_argument(
            "path", nargs="?", type=Path, help="measured data; simulated if omitted"
        )
    parser.add_argument("--output", default=f"{name}.png", help="where to save the picture")
    arguments = vars(parser.parse_args())
    output = arguments.pop("output")
    main(**arguments).savefig(output, dpi=110)
    print(f"Saved {output}")
