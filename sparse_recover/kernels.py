"""Compile kernels on first use, and keep them on disk."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys

# Infinities keep their meaning, since bounds use them.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and keep the result on disk if any folder allows it.

    What only kernels call is `register_jitable`: it inherits their flags, and compiles sooner.
    """
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    compiled._cache = _Cache(function)
    return compiled


class _Cache(NullCache):
    """Numba's cache, without the set-up that only compiling needs.

    Numba's own imports its whole compiler before it loads a kernel, and tests a folder for each
    kernel that is defined. That would be most of a new process's first solve.
    """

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
