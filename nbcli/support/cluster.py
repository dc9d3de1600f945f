"""Work on a Dask cluster: connecting, checking its machines, and tasks whose results stay there."""

import io
import logging
import pickle
import pkgutil
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from typing import Any

from nbcli.support.errors import NbcliError, import_extra
from nbcli.support.version import __version__

_SAME_VERSIONS = "Install the same nbcli[dask] and Dask on the scheduler and on every worker."
# The machines import this. A package's metadata may be absent, or older than the code beside it.
_VERSION_NAME = "nbcli:__version__"
POLL_SECONDS = 2
TREE_FAN_IN = 16  # sums that one task adds up, and so holds in memory
FETCHED_SUMS = 4  # more than one, so that the progress line moves


class Kept:
    """A result that stays on the cluster. In a task that is sent there, it stands for its value."""

    def __init__(self, future: Any) -> None:
        self.future = future

    def __reduce__(self) -> Any:
        raise TypeError("A kept result can only be sent to a worker as part of a task.")


class Cluster:
    """A Dask client whose scheduler and workers have been checked."""

    def __init__(self, client: Any, name: str, wait_seconds: float) -> None:
        self.client, self._name, self._wait_seconds = client, name, wait_seconds
        self._checked: set[str] | None = None

    def submit(
        self,
        function: Callable[[Any], Any] | Kept,
        items: Iterable[Any],
        add: Callable[[Any, Any], Any] | None = None,
    ) -> list[Kept]:
        """Start `function(item)` for each item, on the worker that has its kept results.

        With `add`, the workers add up neighbouring results in a tree, until only a few are left.
        """
        graph: dict[Any, Any] = {}

        def named(tasks: list[Any]) -> list[Any]:
            name = f"nbcli-{uuid.uuid4().hex}"
            graph.update(level := {(name, i): task for i, task in enumerate(tasks)})
            return list(level)

        keys = named([(_run, *_packed(function, item)) for item in items])
        while add is not None and len(keys) > FETCHED_SUMS:
            starts = range(0, len(keys), TREE_FAN_IN)
            keys = named([(partial(reduce, add), keys[i : i + TREE_FAN_IN]) for i in starts])
        return list(map(Kept, self.client.get(graph, keys, sync=False))) if keys else []

    def fetch(self, kept: Kept) -> Any:
        """Wait for a result. Give up if no worker is left, or if one joins that cannot work."""
        staffed = time.monotonic()
        while True:
            try:
                return kept.future.result(timeout=POLL_SECONDS)
            except TimeoutError:
                if kept.future.status == "error" and isinstance(
                    kept.future.exception(), TimeoutError
                ):
                    raise
            if self.check():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > self._wait_seconds:
                raise NbcliError(
                    f"The Dask cluster at {self._name} has had no worker for "
                    f"{self._wait_seconds:g} seconds.",
                    hint="See in the workers' logs why they stopped, and start them again.",
                )

    def on_each(self, function: Callable[[], Any]) -> dict[str, Any]:
        """Run a function on every worker that answers, and give the results by address."""
        return self.client.run(_in_thread, function, on_error="ignore")

    def check(self) -> bool:
        """Refuse machines that lack nbcli or have other versions. Tell if any worker is up."""
        addresses = set(self.client.nthreads())
        if self._checked is None or addresses - self._checked:
            versions = self.client.get_versions()
            expected = versions["client"]["packages"] | {"nbcli": __version__}
            found = versions["scheduler"]["packages"] | {"nbcli": self._nbcli_on_scheduler()}
            _check_versions(f"The Dask scheduler at {self._name}", found, expected)
            answers = self.client.run(pkgutil.resolve_name, _VERSION_NAME, on_error="return")
            for address, answer in answers.items():
                packages = versions["workers"].get(address, {}).get("packages")
                if packages and isinstance(answer, str | ImportError):  # else it is lost, or new
                    found = packages | {"nbcli": answer if isinstance(answer, str) else None}
                    _check_versions(f"The Dask worker {address}", found, expected)
            self._checked = addresses
        return bool(addresses)

    def _nbcli_on_scheduler(self) -> str | None:
        try:
            return self.client.run_on_scheduler(pkgutil.resolve_name, _VERSION_NAME)
        except ImportError:
            return None


def _check_versions(machine: str, found: dict[str, Any], expected: dict[str, Any]) -> None:
    for package in ("nbcli", "dask", "distributed", "python"):
        theirs, ours = found.get(package), expected[package]
        if package == "python":
            # Functions travel as bytecode, which changes with the minor version.
            theirs, ours = (".".join(str(version).split(".")[:2]) for version in (theirs, ours))
        if theirs is None:
            raise NbcliError(f"{machine} does not have {package}.", _SAME_VERSIONS)
        if theirs != ours:
            message = f"{machine} has {package} {theirs}, but this command has {ours}."
            raise NbcliError(message, _SAME_VERSIONS)


async def _in_thread(function: Callable[[], Any]) -> Any:
    """Keep a worker's event loop free, or the scheduler would take the worker for dead."""
    import asyncio

    return await asyncio.to_thread(function)


def _packed(*task: Any) -> tuple[bytes, list[Any]]:
    """Pickle a task without its kept results, and list their futures for Dask to fill in."""
    import cloudpickle

    places: dict[Kept, int] = {}

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> int | None:
            return places.setdefault(value, len(places)) if type(value) is Kept else None

    packed = io.BytesIO()
    Packer(packed, pickle.HIGHEST_PROTOCOL).dump(task)
    return packed.getvalue(), [kept.future for kept in places]


def _run(packed: bytes, values: list[Any]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return values[place]

    function, item = Unpacker(io.BytesIO(packed)).load()
    return function(item)


@contextmanager
def connected(
    scheduler: str, jobs: int, connect_seconds: float, wait_seconds: float
) -> Iterator[Cluster]:
    """Connect to a scheduler, or start a `local` one with `jobs` workers."""
    distributed = import_extra("distributed", "dask", "--scheduler")
    with ExitStack() as stack:
        stack.enter_context(_silenced("distributed"))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", category=distributed.versions.VersionMismatchWarning)
        warnings.filterwarnings("ignore", "Sending large graph")
        address = scheduler
        if scheduler == "local":
            local = distributed.LocalCluster(
                n_workers=jobs,
                threads_per_worker=1,
                # With no dashboard there is still a status page, which must not need a fixed port.
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(local)
        try:
            client = distributed.Client(address, timeout=connect_seconds, set_as_default=False)
            cluster = Cluster(stack.enter_context(client), scheduler, wait_seconds)
            cluster.check()
            client.wait_for_workers(1, timeout=wait_seconds)
            cluster.check()
        except NbcliError:
            raise
        except Exception as error:  # a scheduler of another version may raise anything
            raise NbcliError(
                f"Cannot use the Dask scheduler at {scheduler}: {_first_line(error)}.",
                hint="Check that it runs, has workers and has this version of Dask, or pass "
                "--scheduler local.",
            ) from error
        try:
            yield cluster
        except (
            distributed.KilledWorker,
            distributed.CancelledError,
            distributed.comm.CommClosedError,
            distributed.client.ClosedClientError,
        ) as error:
            raise NbcliError(
                f"The Dask cluster at {scheduler} gave up: {_first_line(error)}.",
                hint="See the logs of its scheduler and workers. Workers may need more memory.",
            ) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Keep a library from logging the tracebacks of what is raised as an error anyway."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
