"""Loops that Numba compiles, each beside a NumPy function that gives the same result.

Importing Numba and loading its cache takes a third of a second, so a kernel runs its NumPy twin
until the work that the twins have been given would have repaid that. The twin also runs
where Numba does not.
"""

import importlib
import math
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

ATTEMPTS = 3  # with the cache as it is, with it emptied, and with what could not be written to it
# The environment variable NBCLI_NUMBA may say never to compile, or always.
LOADING_SECONDS = {"0": math.inf, "1": 0.0}.get(os.environ.get("NBCLI_NUMBA", ""), 0.35)

_OPTIONS = {"nogil": True, "error_model": "numpy"}
_lock = threading.Lock()
_forgone_seconds = 0.0


def expect(seconds: float) -> bool:
    """Declare work that compiled code would shorten by so many seconds. Return whether it runs."""
    global _forgone_seconds
    _forgone_seconds += seconds
    return _forgone_seconds >= LOADING_SECONDS


class Kernel(Generic[P, R]):
    """A `loop` for Numba and its `plain` NumPy twin, which take the same arguments.

    `saving` estimates from those arguments how many seconds the compiled loop would save. A loop
    calls no function of ours but the keys of `inner`, for which Numba compiles their values, and
    those of `intrinsics`, whose values turn the arguments' types into a signature and LLVM code.
    All must be in its file, since Numba's cache notices changes in one file only.
    """

    def __init__(
        self, loop: Callable[P, R], plain: Callable[P, R], saving: Callable[..., float],
        inner: dict[Any, Any] | None = None, intrinsics: dict[Any, Any] | None = None,
    ) -> None:  # fmt: skip
        self.loop, self.plain, self.saving, self.inner = loop, plain, saving, inner or {}
        self.intrinsics = intrinsics or {}
        self._compiled: Any = None
        self._is_broken = False

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if expect(self.saving(*args, **kwargs)) and not self._is_broken:
            for _ in range(ATTEMPTS):
                try:
                    return self.compiled(*args, **kwargs)
                except MemoryError:
                    raise
                except Exception:  # a loop raises nothing else, so it has not started
                    with suppress(Exception):
                        self._dispatcher().recompile()  # which empties a damaged cache
            self._is_broken = True
        return self.plain(*args, **kwargs)

    @property
    def compiled(self) -> Callable[P, R]:
        """The compiled loop. It releases the interpreter's lock, so threads can share the work."""
        if self._compiled is None:
            with _lock:
                self._compiled = self._compiled or self._loaded()
        return self._compiled

    def _loaded(self) -> Any:
        extending, loops = _numba().extending, dict(self.inner)
        for called, define in self.intrinsics.items():
            loops[called] = _calling(extending.intrinsic(define))
        for called, loop in loops.items():
            extending.overload(called, _OPTIONS, strict=False)(_always(loop))
        dispatcher = self._dispatcher()
        with suppress(AttributeError):  # these names are not promised
            dispatcher._cache.load_overload = partial(_load, dispatcher._cache._load_overload)
        return dispatcher

    def _dispatcher(self) -> Any:
        try:
            return _numba().njit(self.loop, cache=True, **_OPTIONS)
        except RuntimeError:  # neither the package nor the user has a folder to cache in
            _numba().config.CACHE_DIR = str(_private_folder())
            return _numba().njit(self.loop, cache=True, **_OPTIONS)


@cache
def _numba() -> Any:
    """Import Numba, without the third of a second that it spends on asking SciPy for BLAS.

    Only its convolutions would gain by the answer. Its linear algebra asks again when used.
    """
    import numba.extending

    def refuse() -> None:
        raise ImportError

    with suppress(ImportError, AttributeError):  # these names are not promised
        linalg: Any = importlib.import_module("numba.np.linalg")
        ask, linalg.ensure_blas = linalg.ensure_blas, refuse
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            linalg.ensure_blas = ask
    return numba


def _calling(intrinsic: Any) -> Callable[..., Any]:
    return lambda *arguments: intrinsic(*arguments)


def _load(load: Callable[[Any, Any], Any], signature: Any, context: Any) -> Any:
    """Load cached code with Numba's runtime alone, without all that it would need to compile."""
    importlib.import_module("numba.core.runtime").rtsys.initialize(context)
    return load(signature, context)


def _private_folder() -> Path:
    """Make a temporary folder that lasts between runs. It holds code, so none else may write it."""
    user = os.getuid() if os.name == "posix" else 0  # elsewhere each user has a temporary folder
    folder = Path(tempfile.gettempdir(), f"nbcli-numba-{user}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if os.name == "posix" and (status.st_uid != user or status.st_mode & 0o077):
        raise PermissionError(folder)
    return folder


def _always(loop: Any) -> Callable[..., Any]:
    return lambda *_: loop
