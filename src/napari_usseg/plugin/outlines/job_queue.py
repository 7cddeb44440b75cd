"""Runs the engines on records that the user may change at any moment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from psygnal import Signal

from napari_usseg.base.steps import Step, Steps
from napari_usseg.io.study import Record
from napari_usseg.plugin.outlines.model import Key, Outlines
from napari_usseg.plugin.runner import Runner, sentence


@dataclass(frozen=True)
class RecordJob:
    """Steps to run on a record as it is when they start, and what to do with their result."""

    steps: Callable[[Record], Steps[Any]]
    apply: Callable[[Record, Any], object]
    on_steps: Callable[[list[Step]], object] | None = None
    is_refit: bool = False


class JobQueue:
    """A queue with one request for each record.

    A result is used only if its record is still the one that it started from. If not, the request
    runs again on the new record. That is why no run can undo an edit made while it was under way.
    """

    failed = Signal(str)

    def __init__(self) -> None:
        self.runner = Runner()
        self._requests: dict[tuple[Outlines, Key], RecordJob] = {}
        self.runner.failed.connect(self._on_failure)
        self.runner.ended.connect(self._start_first)

    def waiting(self, outlines: Outlines, key: Key) -> RecordJob | None:
        """The request for this record that is not done yet."""
        return self._requests.get((outlines, key))

    def request(self, outlines: Outlines, key: Key, request: RecordJob) -> None:
        """Run `request` in place of any other for the same record."""
        self._requests[outlines, key] = request
        if next(iter(self._requests)) == (outlines, key):
            self._start_first()

    def cancel(self, outlines: Outlines | None = None, key: Key | None = None) -> None:
        """Drop every request, or those for one image, or the one for one record."""
        self._requests = {
            target: request
            for target, request in self._requests.items()
            if outlines not in (None, target[0]) or key not in (None, target[1])
        }
        self.runner.cancel()

    def cancel_runs(self) -> None:
        """Drop the requests that report to a widget, which is closing."""
        for (outlines, key), request in list(self._requests.items()):
            if request.on_steps is not None:
                self.cancel(outlines, key)

    def _start_first(self) -> None:
        while self._requests:
            (outlines, key), request = next(iter(self._requests.items()))
            record = outlines[key]
            try:
                steps = request.steps(record)
            except ValueError as error:
                self._on_failure(sentence(error))
            else:
                self.runner.start(steps, partial(self._finish, record), request.on_steps)
                return
        self.runner.cancel()

    def _finish(self, record: Record, result: Any) -> None:
        (outlines, key), request = next(iter(self._requests.items()))
        if outlines[key] is record:
            request.apply(record, result)
            del self._requests[outlines, key]

    def _on_failure(self, message: str) -> None:
        del self._requests[next(iter(self._requests))]
        self.failed.emit(message)
