"""The records of one scan by structure and frame, with undo and redo."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from psygnal import Signal

from napari_usseg.annotation.state import ReadingState
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record

MAX_LABEL = 255
_UNDO_STEPS = 200


class Key(NamedTuple):
    """One structure on one frame."""

    label: int
    frame: int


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

    def on_frame(self, frame: int) -> dict[int, Record]:
        """The records of one frame, by label. The cost does not grow with the cine."""
        found = ((label, self.records.get(Key(label, frame))) for label in self._labels)
        return {label: record for label, record in found if record is not None}

    def of_structure(self, label: int) -> dict[int, Record]:
        """The records of one structure, in order of frame."""
        return {key.frame: self.records[key] for key in sorted(self.records) if key.label == label}

    def outlines(self, label: int) -> dict[int, Outline]:
        """The outlines of one structure, in order of frame."""
        records = self.of_structure(label).items()
        return {frame: record.outline for frame, record in records if record.outline is not None}

    def keyframes(self, label: int) -> dict[int, Outline]:
        """Those of `outlines` that the user made or corrected."""
        outlines = self.outlines(label).items()
        return {frame: outline for frame, outline in outlines if self[label, frame].keyframe}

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

    def commit(self, changes: Changes, state: ReadingState | None = None) -> None:
        """Make a change, and all that follows from it, as one step of the undo history."""
        self._begin_step()
        self.amend(changes, state)

    def amend(self, changes: Changes, state: ReadingState | None = None) -> None:
        """Make a change, and all that follows from it, as part of the last step."""
        replaced = {key: self[key] for key in changes}
        self.state = state or self.state
        self._write(changes)
        self._write(further := self._consequences(replaced))
        self._announce({key.frame for key in (*changes, *further)})

    def adopt(self, records: Mapping[Key, Record], state: ReadingState) -> None:
        """Take exactly these records and this state. Undo brings back any work they replace."""
        if not self.is_blank:
            self._begin_step()
        self.interrupted.emit(None)
        changes = dict.fromkeys(self.records) | dict(records)
        self.state = state
        self._write(changes)
        self._announce({key.frame for key in changes})

    def undo(self) -> None:
        """Undo the last change, if there is one."""
        self._move(self._past, self._future)

    def redo(self) -> None:
        """Redo the change that was last undone, if there is one."""
        self._move(self._future, self._past)

    def _consequences(self, replaced: dict[Key, Record]) -> Changes:
        """What else changes, now that these records have been replaced."""
        return {}

    def _begin_step(self) -> None:
        self._past.append((dict(self.records), self.state))
        self._future.clear()

    def _write(self, changes: Changes) -> None:
        self._labels = sorted({*self._labels, *(key.label for key in changes)})
        for key, record in changes.items():
            if record is None:
                self.records.pop(key, None)
            else:
                self.records[key] = record

    def _announce(self, frames: set[int]) -> None:
        self.revision += 1
        self.changed.emit(frames)

    def _move(self, source: _History, target: _History) -> None:
        if source:
            self.interrupted.emit(None)
            target.append((self.records, self.state))
            self.records, self.state = source.pop()
            self._announce({key.frame for key, _ in self.records.items() ^ target[-1][0].items()})
