"""Run one function over many items on dask: in local processes, or on a cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, TypeAlias

from napari_usseg.base.errors import InputError

Work: TypeAlias = Callable[[Any], str | None]
"""Does one item, and returns what went wrong if anything did."""
Report: TypeAlias = Callable[[Any, str | None], None]

_WAVE = 512  # items in one graph, so that memory does not grow with the cohort
_CRASHED = "It crashed the process that read it, or took all the memory."
_CONNECT_SECONDS = 10


def run_locally(work: Work, items: Sequence[Any], report: Report, workers: int | None) -> None:
    """Call `report(item, work(item))` as each item finishes. One worker means this process."""
    import dask.local
    from dask.system import CPU_COUNT

    workers = workers or CPU_COUNT
    waiting, running = dict(enumerate(items)), set[int]()

    def started(key: tuple[str, int], *_: Any) -> None:
        running.add(key[1])

    def finished(key: tuple[str, int], problem: str | None, *_: Any) -> None:
        running.discard(key[1])
        report(waiting.pop(key[1]), problem)

    def compute(get: Callable[..., Any], numbers: list[int]) -> None:
        for wave in _waves(numbers):
            graph = {("case", number): (partial(work, waiting[number]),) for number in wave}
            get(graph, list(graph), callbacks=[(None, None, started, finished, None)])

    def survives(numbers: list[int]) -> bool:
        count = min(workers, len(numbers))
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
        try:
            # With two items in flight for each process, none has to wait for its next.
            compute(partial(dask.local.get_async, pool.submit, 2 * count), numbers)
        except BrokenProcessPool:
            return False
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return True

    if workers == 1:
        compute(dask.local.get_sync, list(waiting))
    while waiting and not survives(list(waiting)):
        # A decoder can take its process down. The culprit is the one that also does so alone.
        for suspect in sorted(running):
            if not survives([suspect]):
                finished(("case", suspect), _CRASHED)


def run_on_cluster(work: Work, items: Sequence[Any], report: Report, address: str) -> None:
    """The same on the `distributed` cluster whose scheduler is at `address`."""
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"There is no dask scheduler at {address} ({error}).") from None
    with client:
        for wave in _waves(items):
            futures = {client.submit(partial(work, item), pure=False): item for item in wave}
            for future in as_completed(futures, loop=client.loop):
                try:
                    problem = future.result()
                except KilledWorker:
                    problem = _CRASHED
                report(futures[future], problem)


def _waves(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + _WAVE] for start in range(0, len(items), _WAVE))


def _start_worker() -> None:
    """Use one core, and end at once with the command, even if that is killed outright."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
