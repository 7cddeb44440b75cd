"""Work on one record in two parts: a slow computation and a quick commit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from napari_usseg.annotation.records import Key, RecordStore
from napari_usseg.base.steps import Steps, finish
from napari_usseg.io.record import Record

Result = TypeVar("Result")


@dataclass(frozen=True)
class RecordJob(Generic[Result]):
    """Work on one record.

    `compute` gives steps that any thread may run, and changes nothing. `apply` stores their result.
    If the record changed in between, the job is computed again, so that it undoes no edit.
    A refit has `withdraw`, which takes back its edit if it fails.
    """

    store: RecordStore
    key: Key
    compute: Callable[[Record], Steps[Result]]
    apply: Callable[[Record, Result], object]
    withdraw: Callable[[], None] | None = None

    @property
    def is_refit(self) -> bool:
        """Whether it completes an edit that is already recorded."""
        return self.withdraw is not None

    def run(self) -> Result:
        """Compute and apply the job now, in this thread."""
        record = self.store[self.key]
        try:
            result = finish(self.compute(record))
            self.apply(record, result)
        except Exception:
            if self.withdraw is not None:
                self.withdraw()
            raise
        finally:
            self.store.finish_spreading()
        return result
