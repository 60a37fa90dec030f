"""python -m benchmarks [race ...]: run the races, and print the manual's table of them."""

import argparse
import importlib
import pkgutil
import sys

from benchmarks import races

NAMES = [module.name for module in pkgutil.iter_modules(races.__path__)]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("races", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")

rows = []
for name in parser.parse_args().races or NAMES:
    for row in importlib.import_module(f"benchmarks.races.{name}").run():
        print(row, file=sys.stderr)
        rows.append(row)
print("| Case | Peer | Peer, ms | Ours, ms | Ratio | Target | Verdict |")
print("|---|---|---|---|---|---|---|")
print(*sorted(rows, key=lambda row: -row.ratio), sep="\n")
