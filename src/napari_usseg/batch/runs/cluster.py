"""Run one function over many items on a dask cluster."""

import logging
import operator
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

from distributed import Client, Future, KilledWorker

from napari_usseg.base.errors import InputError

_IN_FLIGHT = 512  # items on the cluster at once
_CONNECT_SECONDS, _CLOSE_SECONDS = 10, 2
_SILENCE_SECONDS = 30  # a scheduler that does not answer for this long is taken for dead
_POLL_SECONDS = 0.1
_KEPT = "Finished files are kept; run the same command again to resume."


def run_on_cluster(
    work: Callable[[Any], Any],
    items: Sequence[Any],
    report: Callable[[Any, Any], None],
    address: str,
    wait: float,
) -> None:
    """`Workers.run` through the scheduler at `address`, which may lack workers for `wait` s."""
    with _connected(address) as client:
        _run(work, items, report, client, address, wait)


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    """A client that logs no tracebacks, since its failures are reported in a sentence."""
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


def _run(
    work: Callable[[Any], Any],
    items: Sequence[Any],
    report: Callable[[Any, Any], None],
    client: Client,
    address: str,
    wait: float,
) -> None:
    lost = InputError(f"The dask scheduler at {address} stopped answering. {_KEPT}")
    waiting, running, seen = iter(items), dict[Future, Any](), time.monotonic()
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
        if time.monotonic() - seen > wait:
            raise InputError(
                f"The dask scheduler at {address} has had no workers for "
                f"{wait:g} seconds. Start some, or allow more time with --wait. {_KEPT}"
            )
        time.sleep(0 if done else _POLL_SECONDS)


def _answer(future: Future) -> Any:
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
