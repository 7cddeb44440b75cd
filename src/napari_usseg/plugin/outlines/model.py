"""Every outline of one image, with what the user fixed by hand, and the history for undo."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from psygnal import Signal

from napari_usseg.base.types import Array
from napari_usseg.io.study import Record

MAX_LABEL = 255
_UNDO_STEPS = 200


class Key(NamedTuple):
    """One structure on one frame."""

    label: int
    frame: int


class Outlines:
    """The records of one image. Records never change, so a snapshot shares them."""

    changed = Signal(set)
    """With the frames that changed."""
    rewound = Signal()
    """Before an undo or redo: work that is under way no longer applies."""

    def __init__(self) -> None:
        self.records: dict[Key, Record] = {}
        self._blank = Record()
        self._labels: list[int] = []
        self._past: deque[dict[Key, Record]] = deque(maxlen=_UNDO_STEPS)
        self._future: deque[dict[Key, Record]] = deque()

    def __getitem__(self, key: Key) -> Record:
        return self.records.get(key, self._blank)

    @property
    def can_undo(self) -> bool:
        """Whether there is a change to take back."""
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        """Whether a change was taken back."""
        return bool(self._future)

    def on_frame(self, frame: int) -> dict[int, Record]:
        """The records of one frame, by label. The cost does not grow with the cine."""
        found = ((label, self.records.get(Key(label, frame))) for label in self._labels)
        return {label: record for label, record in found if record is not None}

    def of_structure(self, label: int) -> dict[int, Record]:
        """The records of one structure, in order of frame."""
        return {key.frame: self.records[key] for key in sorted(self.records) if key.label == label}

    def contours(self, label: int) -> dict[int, Array]:
        """The contours of one structure, in order of frame."""
        records = self.of_structure(label).items()
        return {frame: record.contour for frame, record in records if record.contour is not None}

    def keyframes(self, label: int) -> dict[int, Array]:
        """Those of `contours` that the user made or corrected."""
        return {f: c for f, c in self.contours(label).items() if self[Key(label, f)].keyframe}

    def commit(self, changes: Mapping[Key, Record | None]) -> None:
        """Make a change that can be undone. None removes a record."""
        self._past.append(dict(self.records))
        self._future.clear()
        self.amend(changes)

    def amend(self, changes: Mapping[Key, Record | None]) -> None:
        """Add to the last change."""
        self._labels = sorted({*self._labels, *(key.label for key in changes)})
        for key, record in changes.items():
            if record is None:
                self.records.pop(key, None)
            else:
                self.records[key] = record
        self.changed.emit({key.frame for key in changes})

    def undo(self) -> None:
        """Take back the last change."""
        self._travel(self._past, self._future)

    def redo(self) -> None:
        """Make the change that was last taken back."""
        self._travel(self._future, self._past)

    def _travel(self, source: deque[dict[Key, Record]], sink: deque[dict[Key, Record]]) -> None:
        if source:
            self.rewound.emit()
            sink.append(self.records)
            self.records = source.pop()
            self.changed.emit({key.frame for key, _ in self.records.items() ^ sink[-1].items()})
