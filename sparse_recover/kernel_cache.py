"""Numba's cache on disk, without the set-up that only compiling needs.

Numba's own imports its whole compiler before it loads a kernel, and tests a folder for each kernel
that is defined. That would be most of a new process's first solve.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys


class KernelCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _disk(self) -> Any:
        try:
            return FunctionCache(self._function)
        except RuntimeError:
            # No folder can be written to.
            return NullCache()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._disk.load_overload(sig, _Unrefreshed(target_context))

    def save_overload(self, sig: Any, cres: Any) -> None:
        self._disk.save_overload(sig, cres)


class _Unrefreshed:
    """A target context that leaves its registries unread. The compiler refreshes the real one."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)
