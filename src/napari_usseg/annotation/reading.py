"""One observer's records of one scan, with their structures, calibration and measurements.

`model.Annotation` adds the operations that make and edit the outlines.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from psygnal import Signal

from napari_usseg.annotation import heart
from napari_usseg.annotation.choices import Choices
from napari_usseg.annotation.consequences import consequences, propagation_settings
from napari_usseg.annotation.contents import Contents
from napari_usseg.annotation.measuring import Measurer
from napari_usseg.annotation.priors import bundled_name, model_columns
from napari_usseg.annotation.propagation import propagated
from napari_usseg.annotation.records import Changes, Key, RecordStore
from napari_usseg.annotation.results import Results, is_within, phases_of
from napari_usseg.annotation.source import CALIBRATION, Source, SourceLike
from napari_usseg.annotation.state import Caliper, Kind, ReadingState, Structure
from napari_usseg.base.checks import check_choice, check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import PointsLike, SpacingLike
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record
from napari_usseg.io.study import Study
from napari_usseg.measure.dilation import Protocol
from napari_usseg.measure.strain import WALLS
from napari_usseg.measure.tables import LEFT_OUT, Row
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.task import check_prior

_FROM_FILE = "from_file"  # in a study's settings: the parts of the calibration that were the file's


class Reading(RecordStore):
    """The records of one scan by one observer. `Annotation` describes the parameters."""

    calibrated = Signal()
    """After the calibration was set."""
    about_to_read = Signal()
    """Before an operation reads the records. A viewer then hands in paint that it still holds."""
    replacing = Signal(int, str)
    """With a label and the cause, before an "import" or "analysis" replaces all its outlines."""
    correcting = Signal()
    """Before the first hand correction of an analysed heart or vessel."""

    def __init__(
        self, scan: SourceLike, observer: str = "", choices: Choices | None = None
    ) -> None:
        super().__init__()
        self.source, self.observer, self.choices = Source.of(scan), observer, choices or Choices()
        self.fingerprint = self.source.fingerprint()
        self.frame = 0
        self.settings: dict[str, Any] = {}
        self.measurer = Measurer()
        self._results: dict[int, tuple[tuple[int, Source], Results]] = {}

    def key(self, label: int | None = None, frame: int | None = None) -> Key:
        """A checked (label, frame), with the current one for each that is None."""
        label = self.choices.label if label is None else label
        return Key.checked(label, self.frame if frame is None else frame, self.source)

    # Structures

    @property
    def kind(self) -> Kind | None:
        """How the scan was analysed: as a "heart", a "vessel" or a "structure"; or None."""
        return self.state.kind

    @property
    def main_label(self) -> int:
        """The structure that stands for the reading: the analysed one, or else the first."""
        return next(iter(self.state.labels or self.structures), 1)

    @property
    def structures(self) -> dict[int, Structure]:
        """Every structure that is described or outlined, by label."""
        labels = {*self.state.structures, *self.outlined_labels}
        return {label: self.structure(label) for label in sorted(labels)}

    def structure(self, label: int | None = None) -> Structure:
        """The name, colour and prior of a label."""
        label = self.key(label).label
        return self.state.structures.get(label) or Structure.unnamed(label)

    def set_structure(self, label: int | None = None, **fields: Any) -> None:
        """Change a structure's `name`, `colour`, own `prior` or what to `measure` it as."""
        label = self.key(label).label
        for name in fields:
            check_choice(name, ("name", "colour", "prior", "measure"), "property of a structure")
        check_prior(fields.get("prior"))
        structure = replace(self.structure(label), **fields)
        prior = self.prior_for(label, structure.prior)
        if fields.get("measure") == "ventricle" and (structure.wraps or (prior and prior.chosen)):
            raise InputError(f"The {structure.name} is no ventricle's cavity, so it has no EF.")
        self._set_state(structures={**self.state.structures, label: structure})

    def prior_for(self, label: int, prior: Prior | None = None) -> Prior | None:
        """`prior`, the structure's own or the chosen one, set to that structure if it has it."""
        prior = prior or self.structure(label).prior or self.choices.prior
        if prior is None or prior.chosen or label not in prior.structures.values():
            return prior
        return prior if prior.value == label else prior[label]

    def region(self, label: int | None = None, frame: int | None = None) -> Outline | None:
        """A structure's outline without the cavity that it wraps, if its record includes that."""
        key = self.key(label, frame)
        outline, wraps = self[key].outline, self.structure(key.label).wraps
        inner = None if wraps is None else self[wraps, key.frame].outline
        if outline is None or inner is None:
            return outline
        mask = outline.to_mask(self.source.frame_shape) & ~inner.to_mask(self.source.frame_shape)
        return Outline.from_mask(mask) if mask.any() else None

    # Numbers

    def results(self, label: int | None = None) -> Results:
        """The numbers of the outlines as they stand.

        By default they are those of the analysed heart or vessel, or else of the chosen structure.
        """
        if label is None and self.state.is_heart_or_vessel:
            label = self.main_label
        self.finish_spreading()
        label = self.key(label).label
        if (known := self._known_results(label)) is None:
            known = self.measurer.results(self, self.source, label, self.structure(label))
            self._results[label] = (self.revision, self.source), known
        return known

    def is_measured(self, label: int) -> bool:
        """Whether `results` of this structure are ready."""
        return self._known_results(label) is not None

    def measuring_steps(self, label: int) -> Steps[None]:
        """Get `results` of the outlines as they are now ready. Any thread may run the steps."""
        self.finish_spreading()
        now, store, structure = (self.revision, self.source), self.copy(), self.structure(label)

        def steps() -> Steps[None]:
            yield Step("Measuring", 0.0)
            self._results[label] = now, self.measurer.results(store, now[1], label, structure)

        return steps()

    def provenance(self) -> Row:
        """What made the outlines, the scale and where it came from, and the edited frames."""
        source, model = self.source, self.state.model or model_columns(None)
        first = next(iter(self.outlines(self.main_label).values()), None)
        spacing = check_spacing(source.scale_at(() if first is None else first.vertices))
        scale_source = "the file" if source.has_own_spacing else self.settings.get("calibration")
        return {
            "observer": self.observer,
            "analysis": self.kind,
            **{name: model.get(name) for name in ("version", "model", "model_terms")},
            "row_mm": spacing and spacing[0],
            "col_mm": spacing and spacing[1],
            "scale_source": spacing and (scale_source or "set by hand"),
            "frame_time_s": source.frame_time and float(source.frame_time),
            "edited_frames": sorted({key.frame for key in self.corrections()}),
        }

    def corrections(self) -> dict[Key, Record]:
        """The records that the user edited, or in an analysed heart or vessel gave in any way."""
        state = self.state
        analysed = state.labels if state.is_heart_or_vessel and state.model else ()
        return {
            key: record
            for key, record in self.records.items()
            if record.keyframe and (key.label in analysed or record.is_edited)
        }

    # What the user states. Each is one step of the history.

    def set_view(self, view: str | None) -> None:
        """State the view, "4CH" or "2CH". With None it is the one that was recognised."""
        if view is not None:
            check_choice(view, tuple(WALLS), "view")
        self._set_state(view=view)

    def set_phases(self, phases: Iterable[Sequence[int]] | Sequence[int] | None) -> None:
        """State the (ED, ES) frames of each beat. With None the beats are found in the curve."""
        self._set_state(phases=self.checked_phases(phases), left_out=())

    def checked_phases(self, phases: Any) -> tuple[tuple[int, int], ...]:
        """One (ED, ES) pair or several, as frames of this scan."""
        pairs = np.array(list(phases) if np.iterable(phases) else phases or [], object, ndmin=2)
        if pairs.size and pairs.shape[1:] != (2,):
            raise InputError(f"The phases of a beat are two frames, (ED, ES), not {phases!r}.")
        frames = [self.key(1, frame).frame for frame in pairs.ravel()]
        return tuple(zip(frames[::2], frames[1::2], strict=True))

    def move_phase(self, phase: Literal["ed", "es"], frame: int | None = None) -> None:
        """Move the nearest ED or ES to a frame.

        Other beats that were found but cannot be used are dropped, or they would count as stated.
        """
        check_choice(phase, ("ed", "es"), "phase")
        frame, results = self.key(frame=frame).frame, self.results()
        if results.kind == "vessel":
            raise InputError("A vessel's beats are found in its diameter. Leave out a wrong one.")
        if results.frames and all(row["frame"] != frame for row in results.frames):
            raise InputError(f"Frame {frame} has no outline.")
        stated = self.state.phases
        pairs = list(stated or map(phases_of, results.beats)) or [(frame, frame)]
        ed, es = nearest = min(pairs, key=lambda pair: abs(pair[phase == "es"] - frame))
        usable = {phases_of(row) for row in results.beats if row["problem"] in (None, LEFT_OUT)}
        moved = (frame, es) if phase == "ed" else (ed, frame)
        kept = (pair for pair in pairs if stated or pair == nearest or pair in usable)
        self._set_state(phases=tuple(moved if pair == nearest else pair for pair in kept))

    def leave_out(self, beat: int, left_out: bool = True) -> None:
        """Leave a beat, by its number, out of the means; or count it again."""
        row = next((row for row in self.results().beats if row["beat"] == beat), None)
        if row is None:
            raise InputError(f"There is no beat {beat}.")
        others = [frame for frame in self.state.left_out if not is_within(row, frame)]
        self._set_state(left_out=(*others, sum(phases_of(row)) / 2) if left_out else tuple(others))

    def set_protocol(self, baseline: ArrayLike | None, release: float | None = None) -> None:
        """State the seconds of a flow-mediated dilation, as `us.analyse_vessel` takes them."""
        protocol = Protocol.checked(baseline, release)
        self._set_state(baseline=protocol and (protocol.start, protocol.end), release=release)

    @property
    def calipers(self) -> tuple[Caliper, ...]:
        """Each has a `frame` and its `points`."""
        return self.state.calipers

    def add_caliper(self, points: PointsLike, frame: int | None = None) -> None:
        """Measure the length between two points, or the angle at the second of three."""
        self._set_state(
            calipers=(*self.calipers, Caliper.checked(self.key(frame=frame).frame, points))
        )

    def move_caliper(self, index: int, points: PointsLike) -> None:
        """Give one of `calipers` other points."""
        calipers = list(self.calipers)
        calipers[index] = Caliper.checked(self._caliper(index).frame, points)
        self._set_state(calipers=tuple(calipers))

    def remove_caliper(self, index: int) -> None:
        """Delete one of `calipers`."""
        removed = self._caliper(index)
        self._set_state(calipers=tuple(each for each in self.calipers if each is not removed))

    def caliper_rows(self) -> list[Row]:
        """Each caliper's frame, and its length or angle at the scale of its own pane."""
        return [each.row(self.source.scale_at(each.points)) for each in self.calipers]

    # Calibration, which is not part of the history

    def calibrate(
        self, spacing: SpacingLike = None, frame_time: float | None = None, how: str = ""
    ) -> None:
        """Set millimetres per pixel and seconds per frame. None leaves either as it is.

        `how` says where the spacing came from, for `provenance`.
        """
        source = self.source
        if (checked := check_spacing(spacing)) is not None:
            source = replace(source, spacing=checked, aspect=None)
        if frame_time is not None:
            times_of(frame_time, source.frame_count)  # checks it
            source = replace(source, frame_time=frame_time)
        if checked is not None and (how or checked != self.source.spacing):
            self.settings["calibration"] = how
        self.source = source
        self.calibrated.emit()

    def reset_calibration(self) -> None:
        """Go back to the scale and frame time of the file."""
        own: dict[str, Any] = {name: getattr(self.source.scan, name, None) for name in CALIBRATION}
        self.source = replace(self.source, **own)
        self.settings.pop("calibration", None)
        self.calibrated.emit()

    # To and from a study

    @property
    def priors(self) -> list[Prior]:
        """Every prior that its study refers to."""
        return [*self.state.priors, *filter(None, [self.choices.prior])]

    def snapshot(self, collect_paint: bool = True) -> Study:
        """The annotation as it is now. `Exam.save` adds the signature, which reads frames."""
        if collect_paint:
            self.about_to_read.emit()
        source, choices = self.source, self.choices
        own = {"spacing": source.has_own_spacing, "frame_time": source.has_own_frame_time}
        from_file = [name for name in own if own[name] and getattr(source, name)]
        current = {"label": choices.label, "frame": self.frame, _FROM_FILE: from_file}
        return Study(
            source.shape,
            dict(self.records),  # type: ignore[arg-type]
            source.spacing,
            source.frame_time,
            deepcopy(self.settings) | current | {"built_in_prior": bundled_name(choices.prior)},
            choices.prior.fingerprint if choices.prior else None,
            self.fingerprint,
            aspect=source.aspect,
            observer=self.observer,
            analysis=self.state.encode(),
        )

    def spread_later(self) -> Callable[[], dict[Any, Record]]:
        """What `finish_spreading` would change now. Any thread may call the result."""
        if self.is_spread:
            return dict
        return partial(consequences, self.copy(), self.source, dict(self._unspread), self.state)

    def restore(self, study: Study, contents: Contents | None = None) -> None:
        """Replace the records, calibration and settings with a study's. Its scan is not checked.

        `contents` are the study's, as `Exam.open` finds them with the priors that they refer to.
        """
        source = self.source
        records, state = contents or Contents.of(study, source, {})
        if study.aspect is not None and source.spacing is None:
            self.source = replace(source, aspect=study.aspect)
        self.observer = study.observer
        # The same pixels may have been exported again with a mended header.
        from_file = study.settings.get(_FROM_FILE, ())
        spacing, frame_time = (
            (name in from_file and getattr(source.scan, name, None)) or getattr(study, name)
            for name in ("spacing", "frame_time")
        )
        self.calibrate(spacing, frame_time, study.settings.get("calibration", ""))
        self.settings = deepcopy(study.settings)
        self.adopt(records, state)

    def resume(self, study: Study, prior: Prior | None) -> None:
        """Choose the structure, frame and prior that were in use when a study was saved."""
        choices, settings = self.choices, study.settings
        choices.label, self.frame = self.key(settings.get("label", 1), settings.get("frame", 0))
        choices.prior = prior
        choices.prior_name = bundled_name(prior) or "The study's prior"

    # How a change reaches other records

    def commit(
        self, changes: Changes, state: ReadingState | None = None, spread: bool = True
    ) -> None:
        """Make a change, and all that follows from it, as one step of the undo history."""
        now, new = self.state, state or self.state
        if new.heart and not new.heart.evidence.is_heart and any(changes.values()):
            # No heart was found, so this outline corrects nothing.
            model = {} if new.model is now.model else new.model
            state = replace(new, kind=None, labels=(), heart=None, model=model)
        elif now.is_heart_or_vessel and now.model and new.model is now.model:
            given = (key.label for key, record in changes.items() if record and record.keyframe)
            if set(given) & set(now.labels) and not self.corrections():
                self.correcting.emit()
        super().commit(changes, state, spread)

    def propagation_from(self, key: Key) -> Callable[[Record], dict[Key, Record]]:
        """What a refitted record at `key` would change in its structure, as that is now.

        Any thread may call the result, which takes too long for the GUI thread on a long cine.
        """
        (label, frame), old = key, self._unspread.get(key, self[key])
        store, source = self.copy(), self.source

        def changes(new: Record) -> dict[Key, Record]:
            store.records[key] = new
            if store.state.heart is not None and label in store.state.labels:
                with suppress(InputError):  # `amend` makes the changes, from this cached analysis
                    _ = heart.corrected_heart(store.state, store.records, source).contours
            elif new.keyframe and new.tracked_points is None:
                settings = propagation_settings(store.state, source, label)
                moved = propagated(store.of_structure(label), frame, old, *settings)
                return {Key(label, other): record for other, record in moved.items()}
            return {}

        return changes

    def _consequences(self, replaced: dict[Key, Record], earlier: ReadingState) -> Changes:
        return consequences(self, self.source, replaced, earlier)

    def _known_results(self, label: int) -> Results | None:
        measured, results = self._results.get(label, (None, None))
        return results if measured == (self.revision, self.source) else None

    def _set_state(self, **fields: Any) -> None:
        self.commit({}, replace(self.state, **fields))

    def _caliper(self, index: int) -> Caliper:
        if not -len(self.calipers) <= index < len(self.calipers):
            raise InputError(f"There is no caliper {index}.")
        return self.calipers[index]
