"""The numbers of a reading at one moment."""

from dataclasses import dataclass, field

from napari_usseg.annotation.state import Kind
from napari_usseg.io.record import Record
from napari_usseg.measure.heart import HeartMeasurements
from napari_usseg.measure.strain import StrainCurves
from napari_usseg.measure.tables import Row, curve_column

PHASE_NAMES = ("end-diastole", "end-systole")


@dataclass(frozen=True, eq=False)
class Results:
    """The numbers of one reading at one moment. One that cannot be right is None.

    Attributes
    ----------
    kind : "heart", "vessel" or "structure"
        How the outlines were measured.
    summary : row
        The means of the usable beats. "problem" says why there are none, or is None.
    beats, frames : lists of rows
        A beat's "problem" says why it is left out.
    strain : dict of `StrainCurves`
        By the beat's number.
    view : str or None
    left_out : frozenset of int
        The numbers of the beats that the user left out.
    doubtful : list of int
        The frames to check by eye.
    unchecked : dict
        The name of a beat's other phase by its frame, where only one of its two phases was
        corrected. The model errs alike at both, so the EF may be worse until both are right.
    confidence : float
        From 0 to 1: that of the least certain outline behind the summary.
    heart : HeartMeasurements or None
        What a biplane volume is computed from. Its frames are the outlined ones, numbered from 0.
    """

    kind: Kind
    summary: Row
    beats: list[Row] = field(default_factory=list, repr=False)
    frames: list[Row] = field(default_factory=list, repr=False)
    strain: dict[int, StrainCurves] = field(default_factory=dict, repr=False)
    view: str | None = None
    left_out: frozenset[int] = frozenset()
    doubtful: list[int] = field(default_factory=list, repr=False)
    unchecked: dict[int, str] = field(default_factory=dict, repr=False)
    confidence: float = 0.0
    heart: HeartMeasurements | None = field(default=None, repr=False)

    @classmethod
    def of_heart(cls, heart: HeartMeasurements) -> "Results":
        """With the heart's own frame numbers."""
        parts = heart.beats, heart.frames, heart.strain, heart.view, heart.left_out
        return cls("heart", heart.summary, *parts, heart=heart)

    @property
    def problem(self) -> str | None:
        """Why there are no numbers."""
        return self.summary["problem"]

    @property
    def curve(self) -> str | None:
        """The column of `frames` that best shows the beat."""
        return curve_column(self.frames[0]) if self.frames else None

    @property
    def phases(self) -> list[tuple[int, int]]:
        """The (ED, ES) frames of the usable beats. A vessel's ES is its peak."""
        return [phases_of(row) for row in self.beats if not row["problem"]]


def phases_of(beat: Row) -> tuple[int, int]:
    """The two frames of a beat's row."""
    return beat["ed_frame"], beat["es_frame" if "es_frame" in beat else "peak_frame"]


def is_within(beat: Row, frame: float) -> bool:
    """Whether a frame lies between a beat's two phases."""
    return min(phases_of(beat)) <= frame <= max(phases_of(beat))


def confidence_of(record: Record) -> float:
    """From 0 to 1: 0 where it was lost, and 1 where the user made or edited it."""
    if record.lost:
        return 0.0
    return 1.0 if record.is_edited or record.confidence is None else record.confidence
