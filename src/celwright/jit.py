"""Decorators for lazily compiled Numba kernels.

Kernels release the GIL and run on our own threads: Numba's pool aborts the process when two threads enter it.
Numba invalidates a cached kernel only when its own file changes: after editing an inline, delete `__pycache__`.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import numpy as np

to_int64: Any = np.int64  # in a kernel, int() does not widen a 32-bit value

FASTMATH_FLAGS = {"contract", "arcp", "nsz", "reassoc"}
JIT_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": FASTMATH_FLAGS, "no_cfunc_wrapper": True}

_pending_inlines: list[Callable[..., Any]] = []
_registration_lock = threading.Lock()


class LazyKernel:
    """Defers the slow import of Numba, and compilation, to the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @cached_property
    def dispatcher(self) -> Any:
        import numba.extending

        with _registration_lock:
            while _pending_inlines:
                numba.extending.register_jitable(forceinline=True, _nrt=False, **JIT_OPTIONS)(_pending_inlines.pop())
        dispatcher = numba.njit(nogil=True, **JIT_OPTIONS)(self.function)
        with suppress(RuntimeError):  # no cache directory is writable, as in some containers
            dispatcher.enable_caching()
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Numba's typing hook, which lets other kernels call this one."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.dispatcher(*arguments)
        except OSError:  # compilation succeeded, but writing the cache failed
            return self.dispatcher(*arguments)


def jit_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` in nopython mode on its first call, and cache it on disk."""
    return cast(Function, LazyKernel(function))


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline `function` into the kernels that call it. It has no reference counting, so it must not allocate."""
    _pending_inlines.append(function)
    return function
