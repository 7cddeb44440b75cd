"""Runs the jobs of annotations off the GUI thread, while the user goes on editing."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from psygnal import Signal

from napari_usseg.annotation.edits import has_unfitted_paint
from napari_usseg.annotation.jobs import RecordJob
from napari_usseg.annotation.records import Key, RecordStore
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step
from napari_usseg.io.record import Record
from napari_usseg.plugin.runner import Runner


@dataclass(frozen=True)
class _Entry:
    job: RecordJob
    on_result: Callable[[Record, Any], object] | None
    on_steps: Callable[[list[Step]], object] | None
    displaced: tuple[RecordJob, ...] = ()  # the refits whose edits this job takes in, oldest first

    @property
    def refits(self) -> tuple[RecordJob, ...]:
        return (*self.displaced, self.job) if self.job.is_refit else self.displaced


class JobQueue:
    """A queue with at most one job for each record.

    A result is used only if its record is still the one that the job started from. If not, the job
    runs again on the new record. So no job can undo an edit that was made while it ran.
    """

    failed = Signal(str)
    """With one sentence, for a job or for an edit that was refused."""

    def __init__(self) -> None:
        self.runner = Runner()
        self._entries: dict[tuple[RecordStore, Key], _Entry] = {}
        self.runner.failed.connect(self._on_failure)
        self.runner.ended.connect(self._start_first)

    def waiting(self, store: RecordStore, key: Key) -> RecordJob | None:
        """The job for this record that is not done yet."""
        entry = self._entries.get((store, key))
        return None if entry is None else entry.job

    def submit(
        self,
        job: RecordJob,
        on_result: Callable[[Record, Any], object] | None = None,
        on_steps: Callable[[list[Step]], object] | None = None,
    ) -> None:
        """Run `job` in place of any other for its record. `on_result` gets the new record too.

        A refit gives way to a waiting segmentation, which starts again and so takes in the edit.
        """
        waiting = self._entries.get(target := (job.store, job.key))
        if job.is_refit and waiting and not waiting.job.is_refit:
            self._entries[target] = replace(waiting, displaced=(*waiting.displaced, job))
        else:
            self._entries[target] = _Entry(
                job, on_result, on_steps, waiting.refits if waiting else ()
            )
        if next(iter(self._entries)) == target:
            self._start_first()

    def submit_all(self, jobs: Iterable[RecordJob]) -> None:
        """Submit each job."""
        for job in jobs:
            self.submit(job)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Send an edit's `InputError` to `failed`, since it has no caller to be raised to."""
        try:
            yield
        except InputError as error:
            self.failed.emit(str(error))

    def cancel(self, store: RecordStore | None = None, keys: Collection[Key] | None = None) -> None:
        """Drop every job, or those of one annotation, or those for some of its records."""
        self._drop(lambda job, _: store in (None, job.store) and (keys is None or job.key in keys))

    def cancel_previewed(self) -> None:
        """Drop the jobs that report their steps to a widget, because that is closing."""
        self._drop(lambda _, entry: entry.on_steps is not None)

    def _drop(self, is_dropped: Callable[[RecordJob, _Entry], bool]) -> None:
        running, stores = next(iter(self._entries), None), {store for store, _ in self._entries}
        dropped = [at for at, entry in self._entries.items() if is_dropped(entry.job, entry)]
        refits = [job for at in dropped for job in self._entries.pop(at).refits]
        if running not in self._entries:
            self.runner.cancel()
        self._fit_paint(refits)
        for store in stores - {store for store, _ in self._entries}:
            store.finish_spreading()

    def _start_first(self) -> None:
        if entry := next(iter(self._entries.values()), None):
            record = entry.job.store[entry.job.key]
            on_result = partial(self._finish, entry, record)
            self.runner.start(entry.job.compute(record), on_result, entry.on_steps)

    def _finish(self, entry: _Entry, record: Record, result: Any) -> None:
        store, key = entry.job.store, entry.job.key
        if store[key] is record:
            entry.job.apply(record, result)
            if entry.on_result is not None:
                entry.on_result(store[key], result)
            del self._entries[store, key]

    def _on_failure(self, message: str) -> None:
        entry = self._entries.pop(next(iter(self._entries)))
        if entry.job.withdraw is not None:
            entry.job.withdraw()
        self._fit_paint(entry.displaced)
        entry.job.store.finish_spreading()
        self.failed.emit(message)

    def _fit_paint(self, refits: Sequence[RecordJob]) -> None:
        """Run abandoned refits at once where the mask would otherwise differ from the outline."""
        for job in reversed(refits):
            if has_unfitted_paint(job.store[job.key]):
                with self.reporting():
                    job.run()
