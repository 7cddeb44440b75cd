"""Runs steps off the GUI thread. The worker never touches a layer or a Qt object."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from psygnal import Signal
from qtpy.QtCore import QTimer

from napari_usseg.base.steps import Step, Steps

_POLL_MS, _SLOW_POLL_MS = 2, 30  # each poll takes the GIL from the worker
_QUICK_POLLS = 100


def error_sentence(error: Exception) -> str:
    """An error as one plain sentence. An unexpected one is also logged, with its traceback."""
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    text = " ".join(str(error).split())
    if isinstance(error, ValueError | OSError):
        return text
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    return f"This failed unexpectedly ({type(error).__name__}: {text[:200]})."


def single_step(label: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Steps[Any]:
    """A plain function as a single step."""
    yield Step(label, 0.0)
    return function(*args, **kwargs)


@dataclass
class _Job:
    steps: Steps[Any]
    on_result: Callable[[Any], object]
    on_steps: Callable[[list[Step]], object] | None
    reported: deque[Step] = field(default_factory=deque)
    polls: int = 0
    cancelled: bool = False
    finished: bool = False
    result: Any = None
    error: Exception | None = None

    def work(self) -> None:
        try:
            while not self.cancelled and threading.main_thread().is_alive():
                self.reported.append(next(self.steps))
            self.steps.close()
        except StopIteration as stop:
            self.result = stop.value
        except Exception as error:
            self.error = error
        self.finished = True


class Runner:
    """One job at a time. Starting another cancels the first, whose result is then never used.

    The GUI thread collects what the worker reports, so steps that come faster than they can be
    drawn arrive together, and nothing arrives after `cancel`.
    """

    progressed = Signal(Step)
    succeeded = Signal()
    failed = Signal(str)
    ended = Signal()
    """After a result, a failure or a cancellation."""

    def __init__(self) -> None:
        self._job: _Job | None = None

    @property
    def busy(self) -> bool:
        """Whether a job is under way."""
        return self._job is not None

    def start(
        self,
        steps: Steps[Any],
        on_result: Callable[[Any], object],
        on_steps: Callable[[list[Step]], object] | None = None,
    ) -> None:
        """Run `steps` in a thread. Both callbacks are called on the GUI thread."""
        if self._job is not None:
            self._job.cancelled = True
        self._job = _Job(steps, on_result, on_steps)
        threading.Thread(target=self._job.work, name="napari-usseg").start()
        self._poll(self._job)

    def cancel(self) -> None:
        """Stop the job at its next step."""
        if self._job is not None:
            self._job.cancelled = True
            self._job = None
            self.ended.emit()

    def _poll(self, job: _Job) -> None:
        job.polls += 1
        delay = _POLL_MS if job.polls < _QUICK_POLLS else _SLOW_POLL_MS
        QTimer.singleShot(delay, lambda: self._collect(job))

    def _collect(self, job: _Job) -> None:
        if job.cancelled:
            return
        finished = job.finished  # read first, so that no step is left behind
        steps = [job.reported.popleft() for _ in range(len(job.reported))]
        try:
            if steps:
                self.progressed.emit(steps[-1])
                if job.on_steps is not None:
                    job.on_steps(steps)
            if job.cancelled:
                return
            if not finished:
                self._poll(job)
                return
            if job.error is not None:
                raise job.error
            self._job = None
            job.on_result(job.result)
            self.succeeded.emit()
        except Exception as error:
            job.cancelled = True
            if self._job is job:
                self._job = None
            self.failed.emit(error_sentence(error))
        if self._job is None:
            self.ended.emit()
