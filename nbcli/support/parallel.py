"""Running one function over many chunks: on threads here, or on a Dask cluster."""

import itertools
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from nbcli.support.cluster import Cluster, Kept, connected
from nbcli.support.frozen import frozen

__all__ = ["Kept", "Workers", "cores", "workers"]

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 5
WORKER_WAIT_SECONDS = 30


def cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@frozen
class Workers:
    """`jobs` threads here, or so many threads of the cluster that `client` is connected to."""

    jobs: int = 1
    client: Cluster | None = None

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield the results in order. Few items are under way at once, which bounds the memory."""
        items = iter(items)
        head = list(itertools.islice(items, 2))
        items = itertools.chain(head, items)
        if self.client is not None:
            # The function may hold a whole model, so it travels once.
            shared = self.keep(_same, function) if len(head) > 1 else function
            yield from _in_order(partial(self.keep, shared), self.fetch, items, 2 * self.jobs)
        elif self.jobs == 1 or len(head) < 2:
            yield from map(function, items)
        else:
            pool = ThreadPoolExecutor(self.jobs)
            try:
                yield from _in_order(
                    lambda item: pool.submit(function, item), Future.result, items, self.jobs + 1
                )
            finally:
                pool.shutdown(cancel_futures=True)

    def side_by_side(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Give all results in order, from this machine's threads, of which the caller's is one.

        Unlike in `map`, a slow item holds up no other.
        """
        pending = deque(enumerate(items))
        results: list[Any] = [None] * len(pending)

        def work() -> None:
            try:
                for place, item in iter(partial(_taken, pending), None):
                    results[place] = function(item)
            finally:
                pending.clear()  # after an error, the other threads start nothing more

        n_others = min(self.jobs, len(pending)) - 1 if self.client is None else 0
        with ThreadPoolExecutor(max(n_others, 1)) as pool:
            others = [pool.submit(work) for _ in range(n_others)]
            work()
        for other in others:
            other.result()
        return results

    def sums(
        self, function: Callable[[T], R], items: Iterable[T], add: Callable[[R, R], R]
    ) -> Iterator[R]:
        """Yield the results in order, where a cluster has added up neighbours in a tree.

        However many items there are, only a few sums leave the cluster. All items are sent at
        once, so they should be small, or stand for results that are kept there.
        """
        if self.client is None:
            return self.map(function, items)
        return map(self.fetch, self.client.submit(self.keep(_same, function), items, add))

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield small results in order. Unlike `map`, a cluster sends them in a few messages."""
        lists = self.sums(partial(_listed, function), items, operator.add)
        return itertools.chain.from_iterable(lists)

    def keep(self, function: Callable[[Any], Any] | Kept, item: Any) -> Kept:
        """Start `function(item)` on the cluster, and leave its result there."""
        return self.keep_each(function, [item])[0]

    def keep_each(self, function: Callable[[Any], Any] | Kept, items: Iterable[Any]) -> list[Kept]:
        """Do as `keep` does for each item, in one message."""
        assert self.client is not None
        return self.client.submit(function, items)

    def fetch(self, kept: Kept) -> Any:
        """Wait for a result that is kept on the cluster, and bring it here."""
        assert self.client is not None
        return self.client.fetch(kept)

    def on_each(self, function: Callable[[], R]) -> dict[str, R]:
        """Run a function on every worker of the cluster, and give the results by address."""
        assert self.client is not None
        return self.client.on_each(function)


def _taken(pending: deque[T]) -> T | None:
    try:
        return pending.popleft()
    except IndexError:
        return None


def _same(value: T) -> T:
    return value


def _listed(function: Callable[[T], R], item: T) -> list[R]:
    return [function(item)]


def _in_order(
    start: Callable[[Any], Any], finish: Callable[[Any], R], items: Iterable[Any], window: int
) -> Iterator[R]:
    pending: deque[Any] = deque()
    for item in items:
        pending.append(start(item))
        if len(pending) > window:
            yield finish(pending.popleft())
    while pending:
        yield finish(pending.popleft())


@contextmanager
def workers(jobs: int | None, scheduler: str | None = None) -> Iterator[Workers]:
    """Provide the workers that the settings `jobs` and `scheduler` ask for."""
    jobs = jobs if jobs and jobs > 0 else cores()
    if scheduler is None:
        yield Workers(jobs)
        return
    with connected(scheduler, jobs, CONNECT_SECONDS, WORKER_WAIT_SECONDS) as cluster:
        yield Workers(max(sum(cluster.client.nthreads().values()), 1), cluster)
