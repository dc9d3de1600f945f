"""Loops that Numba compiles, each beside a NumPy function that gives the same result.

Importing Numba and loading its cache takes about half a second, so a kernel runs its NumPy twin
until the work that the twins have been given would have repaid that.
"""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

LOADING_SECONDS = 0.5
SWITCH = "NBCLI_NUMBA"  # an environment variable: 0 never compiles, and 1 always does

_lock = threading.Lock()
_forgone_seconds = 0.0


def expect(seconds: float) -> bool:
    """Declare work that compiled code would shorten by so many seconds. Return whether it runs."""
    global _forgone_seconds
    _forgone_seconds += seconds
    switch = os.environ.get(SWITCH)
    return _forgone_seconds >= LOADING_SECONDS if switch not in ("0", "1") else switch == "1"


class Kernel(Generic[P, R]):
    """A `loop` for Numba and its `plain` NumPy twin, which take the same arguments.

    `saving` estimates from those arguments how many seconds the compiled loop would save. A loop
    calls no function of ours but the keys of `inner`, for which Numba compiles their values. Those
    must be in its file, since Numba's cache notices changes in one file only.
    """

    def __init__(
        self, loop: Callable[P, R], plain: Callable[P, R], saving: Callable[..., float],
        inner: dict[Any, Any] | None = None,
    ) -> None:  # fmt: skip
        self.loop, self.plain, self.saving, self.inner = loop, plain, saving, inner or {}
        self._compiled: Any = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        chosen = self.compiled if expect(self.saving(*args, **kwargs)) else self.plain
        return chosen(*args, **kwargs)

    @property
    def compiled(self) -> Callable[P, R]:
        """The compiled loop. It releases the interpreter's lock, so threads can share the work."""
        with _lock:
            if self._compiled is None:
                import numba

                options = {"nogil": True, "error_model": "numpy"}
                for called, loop in self.inner.items():
                    numba.extending.overload(called, options, strict=False)(_always(loop))
                try:
                    self._compiled = numba.njit(self.loop, cache=True, **options)
                except RuntimeError:  # neither the package nor the user has a folder to cache in
                    self._compiled = numba.njit(self.loop, **options)
        return self._compiled


def _always(loop: Any) -> Callable[..., Any]:
    return lambda *_: loop
