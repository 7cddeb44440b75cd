"""The records of one scan by structure and frame, with undo and redo."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from psygnal import Signal

from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record

MAX_LABEL = 255
_UNDO_STEPS = 200


class Key(NamedTuple):
    """One structure on one frame."""

    label: int
    frame: int


class RecordStore:
    """A `Record` for each `Key`. Records cannot change, so the undo history shares them."""

    changed = Signal(set)
    """With the frames that changed."""
    interrupted = Signal(object)
    """Work under way no longer applies: on these keys, or if None on any."""

    def __init__(self) -> None:
        self.records: dict[Key, Record] = {}
        self._blank = Record()
        self._labels: list[int] = []
        self._past: deque[dict[Key, Record]] = deque(maxlen=_UNDO_STEPS)
        self._future: deque[dict[Key, Record]] = deque()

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
        return not (self.records or self.can_undo or self.can_redo)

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

    def commit(self, changes: Mapping[Key, Record | None]) -> None:
        """Make a change as one step of the undo history. None removes a record."""
        self._past.append(dict(self.records))
        self._future.clear()
        self.amend(changes)

    def amend(self, changes: Mapping[Key, Record | None]) -> None:
        """Make a change as part of the last step."""
        self._labels = sorted({*self._labels, *(key.label for key in changes)})
        for key, record in changes.items():
            if record is None:
                self.records.pop(key, None)
            else:
                self.records[key] = record
        self.changed.emit({key.frame for key in changes})

    def undo(self) -> None:
        """Undo the last change, if there is one."""
        self._move(self._past, self._future)

    def redo(self) -> None:
        """Redo the change that was last undone, if there is one."""
        self._move(self._future, self._past)

    def _move(self, source: deque[dict[Key, Record]], target: deque[dict[Key, Record]]) -> None:
        if source:
            self.interrupted.emit(None)
            target.append(self.records)
            self.records = source.pop()
            self.changed.emit({key.frame for key, _ in self.records.items() ^ target[-1].items()})
