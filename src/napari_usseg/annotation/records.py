"""The records of one scan by structure and frame, with undo and redo."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from psygnal import Signal

from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import ReadingState
from napari_usseg.base.errors import InputError
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record

MAX_LABEL = 255
DECIMALS = 3
"""Of a pixel, to which computed vertices are rounded. That halves the study file."""
_UNDO_STEPS = 200


class Key(NamedTuple):
    """One structure on one frame."""

    label: int
    frame: int

    @classmethod
    def checked(cls, label: int, frame: int, source: Source) -> "Key":
        """The key, or an error if it cannot be one of this scan."""
        last = source.frame_count - 1
        if not isinstance(label, int | np.integer) or not 1 <= label <= MAX_LABEL:
            raise InputError(f"A structure's label is from 1 to {MAX_LABEL}, not {label}.")
        if not isinstance(frame, int | np.integer) or not 0 <= frame <= last:
            raise InputError(f"{source.name} has frames 0 to {last}, not {frame}.")
        return cls(int(label), int(frame))


Changes: TypeAlias = Mapping[Key, Record | None]
"""New records. None removes one."""
_History: TypeAlias = deque[tuple[dict[Key, Record], ReadingState]]


class RecordStore:
    """A `Record` for each `Key`, and a `state`. Neither can change, so the history shares them.

    `revision` counts the changes.
    """

    changed = Signal(set)
    """With the frames whose records changed, which may be none."""
    interrupted = Signal(object)
    """Work under way no longer applies: on these keys, or if None on any."""

    def __init__(self) -> None:
        self.records: dict[Key, Record] = {}
        self.state = ReadingState()
        self.revision = 0
        self._blank = Record()
        self._labels: list[int] = []
        self._by_structure: dict[int, dict[int, Record]] = {}
        self._unspread: dict[Key, Record] = {}
        self._past: _History = deque(maxlen=_UNDO_STEPS)
        self._future: _History = deque()

    def __getitem__(self, key: tuple[int, int]) -> Record:
        """The record of a (label, frame); an empty one if there is none."""
        return self.records.get(Key(*key), self._blank)

    @property
    def can_undo(self) -> bool:
        """Whether there is a change to undo."""
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        """Whether there is a change to redo."""
        return bool(self._future)

    @property
    def is_blank(self) -> bool:
        """Whether nothing was ever recorded."""
        return not (self.records or self.state.calipers or self.can_undo or self.can_redo)

    @property
    def is_spread(self) -> bool:
        """Whether every change has reached the frames around it, and none waits for a refit."""
        return not self._unspread

    @property
    def outlined_labels(self) -> list[int]:
        """The labels that have a record, in order."""
        return [n for n in self._labels if self._by_structure.get(n) or self.of_structure(n)]

    def on_frame(self, frame: int) -> dict[int, Record]:
        """The records of one frame, by label. The cost does not grow with the cine."""
        found = ((label, self.records.get(Key(label, frame))) for label in self._labels)
        return {label: record for label, record in found if record is not None}

    def of_structure(self, label: int) -> dict[int, Record]:
        """The records of one structure, in order of frame."""
        if label not in self._by_structure:
            own = {key.frame: each for key, each in self.records.items() if key.label == label}
            self._by_structure[label] = {frame: own[frame] for frame in sorted(own)}
        return dict(self._by_structure[label])

    def outlines(self, label: int) -> dict[int, Outline]:
        """The outlines of one structure, in order of frame."""
        records = self.of_structure(label).items()
        return {frame: record.outline for frame, record in records if record.outline is not None}

    def keyframes(self, label: int) -> dict[int, Outline]:
        """Those of `outlines` that the user made or corrected."""
        records = self.of_structure(label).items()
        return {frame: each.outline for frame, each in records if each.keyframe and each.outline}

    def lost_frames(self, label: int) -> list[int]:
        """The frames on which tracking lost the structure."""
        return [frame for frame, record in self.of_structure(label).items() if record.lost]

    def corrected_since_tracking(self, label: int) -> list[int]:
        """The keyframes that the structure's tracked frames do not follow yet."""
        records = self.of_structure(label).values()
        if not any(each.tracked_points is not None and not each.keyframe for each in records):
            return []
        keyframes = self.keyframes(label)
        return [frame for frame in keyframes if self[label, frame].tracked_points is None]

    def commit(
        self, changes: Changes, state: ReadingState | None = None, spread: bool = True
    ) -> None:
        """Make a change, and all that follows from it, as one step of the undo history.

        Without `spread`, what follows waits for the next `amend`, which a refit is about to make.
        """
        self._begin_step()
        self.amend(changes, state, spread)

    def amend(
        self, changes: Changes, state: ReadingState | None = None, spread: bool = True
    ) -> None:
        """Make a change, and all that follows from it, as part of the last step."""
        replaced = {key: self.records.get(key, self._blank) for key in changes} | self._unspread
        self._unspread = {} if spread else replaced
        earlier, self.state = self.state, state or self.state
        self._write(changes)
        self._write(further := self._consequences(replaced, earlier) if spread else {})
        self._announce((*changes, *further))

    def withdrawal(self, key: Key) -> Callable[[], None]:
        """What takes back the step that has just edited `key`, so that redo cannot repeat it.

        If other steps have followed by then, they stay, and only this record is put back.
        """
        step, edited = self._past[-1], self[key]

        def withdraw() -> None:
            if self._past and self._past[-1] is step:
                self._unspread = {}
                others = [each for each in self._restore(self._past.pop()) if each != key]
                self.interrupted.emit(others)
            elif self[key] is edited:
                for records, _ in self._past:
                    if records.get(key) is edited:
                        records[key] = step[0][key]
                self.amend({key: step[0][key]})

        return withdraw

    def finish_spreading(self) -> None:
        """Make the changes that were left to a refit, since that will not come."""
        if self._unspread:
            self.amend({})

    def adopt(self, records: Mapping[Key, Record], state: ReadingState) -> None:
        """Take exactly these records and this state. Undo brings back any work they replace."""
        if not self.is_blank:
            self._begin_step()
        self.interrupted.emit(None)
        changes = dict.fromkeys(self.records) | dict(records)
        self.state = state
        self._write(changes)
        self._announce(changes)

    def copy(self) -> "RecordStore":
        """The records and the state as they are now, without the history, for another thread."""
        store = RecordStore()
        store.records, store.state, store._labels = dict(self.records), self.state, self._labels
        return store

    def undo(self) -> None:
        """Undo the last change, if there is one."""
        self._move(self._past, self._future)

    def redo(self) -> None:
        """Redo the change that was last undone, if there is one."""
        self._move(self._future, self._past)

    def _consequences(self, replaced: dict[Key, Record], earlier: ReadingState) -> Changes:
        """What else changes, now that these records and this state have been replaced."""
        return {}

    def _begin_step(self) -> None:
        self.finish_spreading()
        self._past.append((dict(self.records), self.state))
        self._future.clear()

    def _write(self, changes: Changes) -> None:
        labels = {key.label for key in changes}
        self._labels = sorted({*self._labels, *labels})
        for label in labels:
            self._by_structure.pop(label, None)
        for key, record in changes.items():
            if record is None:
                self.records.pop(key, None)
            else:
                self.records[key] = record

    def _announce(self, keys: Iterable[Key]) -> None:
        self.revision += 1
        self.changed.emit({key.frame for key in keys})

    def _move(self, source: _History, target: _History) -> None:
        if source:
            step = source[-1]
            self.interrupted.emit(None)
            if source and source[-1] is step:  # or else its refit has just failed
                self.finish_spreading()
                target.append((self.records, self.state))
                self._restore(source.pop())

    def _restore(self, step: tuple[dict[Key, Record], ReadingState]) -> list[Key]:
        """Go to a point of the history. Returns the keys that changed."""
        left = self.records
        (self.records, self.state), self._by_structure = step, {}
        changed = [key for key, record in left.items() if self.records.get(key) is not record]
        changed += self.records.keys() - left.keys()
        self._announce(changed)
        return changed
