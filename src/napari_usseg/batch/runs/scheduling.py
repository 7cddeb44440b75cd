"""Run one function over many items: in this process, in local ones, or on a cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from napari_usseg.base.garbage import collect_seldom

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST_ON_WINDOWS = 61  # a pool there can wait for no more processes


@dataclass(frozen=True)
class Workers:
    """Where work runs: in `count` local processes, or on the cluster of a `scheduler`.

    A `count` of 1 is this process. `wait` is the seconds that a cluster may lack workers.
    """

    count: int | None = None
    scheduler: str | None = None
    wait: float = 30.0

    def run(
        self,
        work: Callable[[Item], Answer],
        items: Sequence[Item],
        report: Callable[[Item, Answer | None], None],
    ) -> None:
        """Call `report(item, work(item))` as each item finishes. `work` must not raise.

        The answer is None for an item that took its process down.
        """
        if self.scheduler is not None:
            from napari_usseg.batch.runs.cluster import run_on_cluster

            run_on_cluster(work, items, report, self.scheduler, self.wait)
        elif self.count == 1:
            for item in items:
                report(item, work(item))
        else:
            waiting = deque(items)
            while waiting:
                count = 1 if len(waiting) == 1 else min(self.count or _cores(), len(waiting))
                # A decoder can abort its process. The item at fault does so when run alone too.
                for suspect in _run_until_crash(work, waiting, report, count):
                    if _run_until_crash(work, deque([suspect]), report, 1):
                        report(suspect, None)


def _run_until_crash(
    work: Callable[[Item], Answer],
    waiting: deque[Item],
    report: Callable[[Item, Answer | None], None],
    count: int,
) -> list[Item]:
    """Work through `waiting` in `count` processes. If one dies, return the items under way."""
    running: dict[Future[Answer], Item] = {}
    # Forking saves the imports, but is safe only on Linux and without other threads.
    may_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if may_fork else "spawn")
    with ProcessPoolExecutor(count, context, _start_worker) as pool, suppress(BrokenProcessPool):
        while waiting or running:
            while waiting and len(running) < count:
                running[pool.submit(work, waiting[0])] = waiting[0]
                waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                report(running[future], future.result())
                del running[future]
    return list(running.values())


def _cores() -> int:
    """The cores that this process may use, within a container's quota."""
    from dask.system import CPU_COUNT

    return min(CPU_COUNT, _MOST_ON_WINDOWS) if sys.platform == "win32" else CPU_COUNT


def _start_worker() -> None:
    """Use one core, and end at once with the command, even if that is killed outright."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
