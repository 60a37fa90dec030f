"""A progress bar for long solves, where someone can see it."""

import sys
import time
from typing import Any

# Solves shorter than this show nothing unless asked.
_QUIET_SECONDS = 1.0


class Progress:
    """Iterations and the latest gap. `show=None` shows them on a terminal or in a notebook."""

    def __init__(self, show: bool | None, tol: float) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._show = watched if show is None else show
        self._opens = time.perf_counter() + (0 if show else _QUIET_SECONDS)
        self._tol = tol
        self._bar: Any = None

    def update(self, iterations: int, error: float) -> None:
        if not self._show or time.perf_counter() < self._opens:
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(desc="sparse_recover", initial=iterations, leave=False)
        self._bar.set_postfix_str(f"gap {error:.1e}, tol {self._tol:.0e}", refresh=False)
        self._bar.update(iterations - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
