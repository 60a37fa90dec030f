"""Keep freed memory for the next iteration, since fresh pages cost as much as many passes.

SciPy's transforms take no output array and allocate their own scratch, so only the allocator can
do this. The settings are glibc's: see mallopt(3).
"""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np

from sparse_recover.threads import if_free

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
# By itself glibc keeps blocks up to the largest that it has seen freed, and at most this large.
_LARGEST_KEPT = 31 << 20
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: _LARGEST_KEPT, _TRIM_THRESHOLD: 2 * _LARGEST_KEPT}
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}

_lock = threading.Lock()

# Freed at once and never touched, this shows glibc such a block.
np.empty(_LARGEST_KEPT, np.uint8)


@contextmanager
def reusing_memory(largest_array: int) -> Iterator[None]:
    """Reuse freed blocks of any size, if arrays have this many bytes; then give them back."""
    is_needed = largest_array > _LARGEST_KEPT and platform.libc_ver()[0] == "glibc"
    with if_free(_lock) if is_needed else nullcontext(False) as is_ours:
        if not is_ours:
            yield
            return
        libc = ctypes.CDLL(None)
        try:
            for setting in _KEEPING.items():
                libc.mallopt(*setting)
            yield
        finally:
            for setting in _USUAL.items():
                libc.mallopt(*setting)
            libc.malloc_trim(0)
