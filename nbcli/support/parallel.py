"""Running one function over many chunks: on threads here, or on a Dask cluster."""

import itertools
import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from nbcli.support.errors import NbcliError, import_extra

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 5
WORKER_WAIT_SECONDS = 30


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """`jobs` threads, or the workers of a Dask `client`."""

    jobs: int = 1
    client: Any = None

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Results in order. Only a few items are under way at once, which bounds the memory."""
        if self.client is not None:
            # The function may hold a whole model, so it travels once.
            shared = self.client.submit(_unwrap, _Opaque(function), pure=False)
            submit = partial(self.client.submit, _apply, shared, pure=False)
            yield from _in_order(submit, map(_Opaque, items), 2 * self.jobs)
            return
        items = iter(items)
        head = list(itertools.islice(items, 2))
        if self.jobs == 1 or len(head) < 2:
            yield from map(function, itertools.chain(head, items))
            return
        with ThreadPoolExecutor(self.jobs) as pool:
            items = itertools.chain(head, items)
            yield from _in_order(lambda item: pool.submit(function, item), items, self.jobs + 1)


class _Opaque:
    """Keeps Dask from searching a value for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(function: _Opaque) -> Any:
    return function.value


def _apply(function: Callable[[Any], R], item: _Opaque) -> R:
    return function(item.value)


def _in_order(submit: Callable[[Any], Any], items: Iterable[Any], window: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def workers(jobs: int | None, scheduler: str | None = None) -> Iterator[Workers]:
    """The workers that the settings `jobs` and `scheduler` ask for."""
    jobs = jobs if jobs and jobs > 0 else cores()
    if scheduler is None:
        yield Workers(jobs)
        return
    distributed = import_extra("distributed", "dask", "--scheduler")
    with ExitStack() as stack:
        address = scheduler
        if scheduler == "local":
            cluster = distributed.LocalCluster(
                n_workers=jobs,
                threads_per_worker=1,
                # With no dashboard there is still a status page, which must not need a fixed port.
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(cluster)
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            stack.enter_context(client).wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise NbcliError(
                f"Cannot use the Dask scheduler at {scheduler}: {error}.",
                hint="Check that it runs and has workers, or pass --scheduler local.",
            ) from error
        try:
            yield Workers(sum(client.nthreads().values()), client)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise NbcliError(f"The Dask cluster gave up: {error}") from error
