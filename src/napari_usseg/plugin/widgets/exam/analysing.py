"""What Analyse does for a heart, a vessel and any other structure."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from napari_usseg.annotation.analysing import AnalysisJob
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.records import Key
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import Kind
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.plugin.display.signals import Connections
from napari_usseg.plugin.widgets.exam.pointer import Pointer
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.prior.bundled import heart_prior
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.segmentation import segment
from napari_usseg.workflow.vessel.analysis import analyse_vessel


@dataclass(frozen=True)
class _Preview(Step):
    outlines: Sequence[Outline] = ()


class Analyser:
    """Runs one analysis at a time. Showing another scan meanwhile does not stop it."""

    def __init__(self, panel: Panel, pointer: Pointer) -> None:
        self._panel, self._state, self._pointer = panel, panel.state, pointer
        self.runner, self._during = panel.add_runner(), Connections()
        self._waiting: list[Annotation] = []
        panel.connections.add(self.runner.ended, self._on_ended)
        panel.connections.add(self._state.exam_left, self.cancel)
        panel.connections.on_close(self._during.close, self._waiting.clear)

    def start(self, kind: Kind, method: str) -> None:
        """Analyse the current scan; for a heart, every cine that is not yet analysed too.

        `method` is how a structure is tracked.
        """
        reading = self._state.workspace.annotation
        self.cancel()
        self._state.release_tool()
        if kind == "heart":
            cines = (each for each in self._state.exam.scans if each.source.frame_count > 1)
            due = sorted((each for each in cines if not each.kind), key=lambda r: r is not reading)
            self._waiting += due[1:]
            self._run_heart(due[0] if due else reading)
        elif kind == "vessel" and reading.kind == "vessel" and reading.corrections():
            self.run(reading, "vessel")
        elif kind == "vessel":
            hint = "Click in the vessel's lumen."
            self._pointer.ask(1, hint, lambda at: self.run(reading, "vessel", point=at[0]))
        elif reading.keyframes(self._state.choices.label):
            self.run(reading, "structure", method=method)
        else:
            hint = "Click inside the structure, or mark it with a tool of the Outline tab."
            self._pointer.ask(1, hint, partial(self._outline_and_track, reading, method))

    def cancel(self) -> None:
        """Stop, and analyse no further scan."""
        self._waiting.clear()
        self._pointer.cancel()
        self.runner.cancel()

    def _outline_and_track(self, reading: Annotation, method: str, at: Array) -> None:
        def track(*_: object) -> None:
            with self._panel.reporting():
                self.run(reading, "structure", method=method)

        self._state.workspace.segment(Prompt("point", at), track)

    def _run_heart(self, reading: Annotation) -> None:
        """The chosen prior takes the bundled model's place if it can find a ventricle."""
        prior = self._state.choices.prior
        is_suitable = prior is not None and prior.has_appearance and prior.has_base_plane
        self.run(reading, "heart", prior=prior if is_suitable else None)

    def run(self, reading: Annotation, kind: Kind, **options: Any) -> None:
        """Analyse one reading. `options` are those of `Annotation.analyse`."""
        job = reading.analysis_job(kind, **options)
        self._during.add(reading.interrupted, self._on_interrupted)
        on_steps = job.apply_steps or partial(self._preview, reading)
        steps, frame = job.steps, reading.frame
        if kind != "structure" and reading is self._state.reading and not reading.on_frame(frame):
            steps = _with_preview(steps, reading.source, frame, **options)
        self.runner.start(steps, partial(self._finish, reading, job), on_steps)
        self._panel.say(f"Analysing {reading.source.name}…")

    def _preview(self, reading: Annotation, steps: list[Step]) -> None:
        workspace = self._state.current
        if workspace is None or workspace.annotation is not reading:
            return
        for step in steps:
            if isinstance(step, _Preview) and step.frame == workspace.view.frame:
                workspace.results.outlines.preview(step.frame, dict(enumerate(step.outlines, 1)))

    def _finish(self, reading: Annotation, job: AnalysisJob, result: object) -> None:
        self._during.close()
        job.apply(result)
        if lost := reading.lost_frames(reading.main_label):
            self._panel.warn(f"The border was lost on {len(lost)} frames. Press Doubt to see them.")
        else:
            hint = "To correct an outline, drag it anywhere along its line."
            self._panel.say(hint if reading.records else "")

    def _on_interrupted(self, keys: list[Key] | None) -> None:
        """An undo stops the analysis. An edit of one record does not."""
        if keys is None:
            self.cancel()

    def _on_ended(self) -> None:
        self._during.close()
        if self._state.current is not None:
            self._state.current.results.redraw()
        while self._waiting and not self.runner.busy:
            with self._panel.reporting():
                self._run_heart(self._waiting.pop(0))


def _with_preview(
    analysis: Steps[Any],
    source: Source,
    frame: int,
    prior: Prior | None = None,
    point: Array | None = None,
) -> Steps[Any]:
    """The steps of an analysis, after one that outlines just the frame in view.

    That is of a vessel if there is a `point`, and otherwise of a heart.
    """
    yield Step("Outlining", 0.0)
    with suppress(InputError):  # the analysis says what is wrong
        image, setting = source.frames[frame], source.setting_at(() if point is None else [point])
        if point is None:
            outlines = [segment(image, prior=prior or heart_prior(), **setting).outline]
        else:
            outlines = list(analyse_vessel([image], point, **setting).walls[0])
        yield _Preview("Outlining", 0.0, frame=frame, outlines=outlines)
    return (yield from analysis)
