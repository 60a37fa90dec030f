"""python -m benchmarks [race ...]: run the races and print each ratio."""

import argparse
import importlib
import pkgutil

from benchmarks import races

NAMES = [module.name for module in pkgutil.iter_modules(races.__path__)]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("races", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")

print("| Case | Peer | Peer's time | Our time | Ratio | Target | Our error | Verdict |")
print("|---|---|---|---|---|---|---|---|")
for name in parser.parse_args().races or NAMES:
    for row in importlib.import_module(f"benchmarks.races.{name}").run():
        print(
            f"| {row.case} | {row.peer} | {1e3 * row.peer_seconds:,.1f} ms "
            f"| {1e3 * row.our_seconds:,.1f} ms | {row.ratio:.1f}× | {row.target:g}× "
            f"| {row.our_error:.0e} | {row.verdict} |",
            flush=True,
        )
