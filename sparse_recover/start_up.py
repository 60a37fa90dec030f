"""Start quickly. Imports, numba's late ones too, make no garbage, so none is looked for."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def prepare_numba() -> None:
    """Numba imports most of itself at its first kernel, so run the one that every solve needs."""
    import numpy as np

    from sparse_recover.arrays import length

    length(np.zeros(1))
