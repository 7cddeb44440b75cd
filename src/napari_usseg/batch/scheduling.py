"""Run one function over many items on dask: in local processes, or on a cluster."""

import logging
import multiprocessing
import operator
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from napari_usseg.base.errors import InputError

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_IN_FLIGHT = 512  # items on the cluster at once
_CONNECT_SECONDS, _CLOSE_SECONDS = 10, 2
_SILENCE_SECONDS = 30  # a scheduler that does not answer for this long is taken for dead
_POLL_SECONDS = 0.1
_KEPT = "Finished files are kept; run the same command again to resume."


@dataclass(frozen=True)
class Workers:
    """Where work runs: in `count` local processes, or on the cluster of a `scheduler`.

    `wait` is the seconds for which a cluster may be without workers.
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
        if self.scheduler is None:
            _run_locally(work, items, report, self.count)
        else:
            with _connected(self.scheduler) as client:
                _run_on_cluster(work, items, report, client, self)


def _run_locally(
    work: Callable[[Item], Answer],
    items: Sequence[Item],
    report: Callable[[Item, Answer | None], None],
    count: int | None,
) -> None:
    import dask.multiprocessing
    from dask.system import CPU_COUNT

    count = count or CPU_COUNT
    waiting, running = dict(enumerate(items)), set[int]()

    def finished(key: tuple[str, int], answer: Answer | None, *_: Any) -> None:
        running.discard(key[1])
        report(waiting.pop(key[1]), answer)

    def survives(numbers: list[int]) -> bool:
        graph = {("case", number): (partial(work, waiting[number]),) for number in numbers}
        callbacks = [(None, None, lambda key, *_: running.add(key[1]), finished, None)]
        try:
            if count == 1:
                dask.get(graph, list(graph), callbacks=callbacks)
            else:
                dask.multiprocessing.get(
                    graph,
                    list(graph),
                    num_workers=min(count, len(numbers)),
                    optimize_graph=False,
                    initializer=_start_worker,
                    chunksize=1,
                    callbacks=callbacks,
                )
        except BrokenProcessPool:
            return False
        return True

    while waiting and not survives(list(waiting)):
        # A decoder can take its process down. The culprit is the one that also does so alone.
        for suspect in sorted(running):
            if not survives([suspect]):
                finished(("case", suspect), None)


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


@contextmanager
def _connected(address: str) -> Iterator["Client"]:
    """A client that logs no tracebacks, since its failures are reported in a sentence."""
    from distributed import Client

    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"There is no dask scheduler at {address} ({error}).") from None
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=_CLOSE_SECONDS)
    finally:
        logger.setLevel(level)


def _run_on_cluster(
    work: Callable[[Item], Answer],
    items: Sequence[Item],
    report: Callable[[Item, Answer | None], None],
    client: "Client",
    workers: Workers,
) -> None:
    lost = InputError(f"The dask scheduler at {workers.scheduler} stopped answering. {_KEPT}")
    waiting, running, seen = iter(items), dict["Future", Item](), time.monotonic()
    while True:
        try:
            for item in islice(waiting, _IN_FLIGHT - len(running)):
                # Sent as bytes, so that the scheduler needs no napari-usseg to pass it on.
                task = client.submit(pickle.loads, pickle.dumps(partial(work, item)), pure=False)
                running[client.submit(operator.call, task, pure=False)] = item
            if not running:
                return
            done = [future for future in running if future.done()]
            for future in done:
                report(running.pop(future), _answer(future))
            if client.sync(client.scheduler.ncores, callback_timeout=_SILENCE_SECONDS) or done:
                seen = time.monotonic()
        except Exception as error:  # a client without its scheduler raises errors of many kinds
            if client.status != "running" or isinstance(error, OSError | CancelledError):
                raise lost from None
            raise
        if time.monotonic() - seen > workers.wait:
            raise InputError(
                f"The dask scheduler at {workers.scheduler} has had no workers for "
                f"{workers.wait:g} seconds. Start some, or allow more time with --wait. {_KEPT}"
            )
        time.sleep(0 if done else _POLL_SECONDS)


def _answer(future: "Future") -> Any:
    from distributed import KilledWorker

    try:
        return future.result(_SILENCE_SECONDS)
    except KilledWorker:
        return None
    except Exception as error:
        if future.status != "error":
            raise
        raise InputError(
            f"A dask worker cannot run napari-usseg ({type(error).__name__}: {error}). "
            f"Install this release on every worker. {_KEPT}"
        ) from None
