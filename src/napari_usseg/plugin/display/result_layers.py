"""One set of layers that shows an annotation, and can go on to show another."""

from napari.components import ViewerModel
from napari.layers import Layer

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.painting import draw_strokes
from napari_usseg.annotation.records import MAX_LABEL, Key
from napari_usseg.base import palette
from napari_usseg.base.types import Array
from napari_usseg.plugin.display.job_queue import JobQueue
from napari_usseg.plugin.display.managed_layers import ManagedLayer
from napari_usseg.plugin.display.marks_layer import MarksLayer
from napari_usseg.plugin.display.outline_layer import OutlineLayer
from napari_usseg.plugin.display.painted_labels import PaintedLabels
from napari_usseg.plugin.display.signals import Connections, Debouncer
from napari_usseg.plugin.layers.view import View


class ResultLayers:
    """Redraws its layers after each change of the annotation, and passes their edits on to it.

    Attributes
    ----------
    labels, outlines, marks, strokes : ManagedLayer
        The filled structures, their editable shapes, the pins and doubtful stretches, and the
        chosen structure's strokes.
    is_covered : bool
        Whether another scan is shown in place of its own. No layer is added meanwhile.
    """

    def __init__(
        self, viewer: ViewerModel, view: View, annotation: Annotation, jobs: JobQueue
    ) -> None:
        self._view, self._annotation, self._jobs = view, annotation, jobs
        self._stroked_label = annotation.choices.label
        self.labels = PaintedLabels(
            viewer, view, annotation, "labels", self._draw_labels, self._on_labels_painted
        )
        self.strokes = PaintedLabels(
            viewer,
            view,
            annotation,
            "strokes",
            self._draw_strokes,
            self._on_strokes_painted,
            (palette.INSIDE, palette.OUTSIDE),
        )
        self.outlines = OutlineLayer(viewer, view, annotation, jobs)
        self.marks = MarksLayer(viewer, view)
        self.managed: tuple[ManagedLayer, ...]
        self.managed = self.labels, self.outlines, self.marks, self.strokes
        self.is_covered = self._is_wanted = False
        self._changed_frames: set[int] = set()
        self._shown_frame = view.frame
        self._paused: list[Layer] = []
        self._redraw, self._redraw_rest = Debouncer(self._draw), Debouncer(self._draw_rest, 1)
        self._connections = Connections()
        self._connect()

    @property
    def layers(self) -> list[Layer]:
        """Those that are in the viewer."""
        return [each.layer for each in self.managed if each.layer is not None]

    @property
    def settled(self) -> bool:
        """Whether the layers show the annotation as it is."""
        return not (self._redraw.pending or self._redraw_rest.pending)

    def detach(self) -> None:
        """Stop showing the annotation, until `attach`."""
        self.finish_edits()
        self._connections.close()
        painted = self.labels.layer, self.strokes.layer
        self._paused = [layer for layer in painted if layer and layer.visible]
        for layer in self._paused:  # or napari would draw the old reading on the new scan's frames
            layer.visible = False

    def attach(self, view: View, annotation: Annotation) -> None:
        """Show another annotation, on an image with as many axes as the last."""
        self._view, self._annotation = view, annotation
        self._stroked_label = annotation.choices.label
        self.labels.reuse(view, annotation)
        self.strokes.reuse(view, annotation)
        self.outlines.reuse(view, annotation)
        self.marks.reuse(view)
        for layer in self._paused:
            layer.visible = True
        self._connect()

    def show_frame(self, view: View) -> None:
        """Show another frame of the same image."""
        self._view = view
        self._redraw.ask()

    def prepare(self) -> None:
        """Add the layers now, so that the first outline need not wait for napari to do so."""
        self._is_wanted = True
        self._redraw.ask()

    def redraw(self) -> None:
        """Draw everything afresh, as after a preview."""
        self.outlines.forget()
        self._on_changed({self._view.frame})

    def collect_paint(self) -> None:
        """Take in paint that napari has not announced: a stroke under way, or the console's."""
        self.labels.collect_paint()
        self.strokes.collect_paint()

    def finish_edits(self) -> None:
        """Take in paint and a half-drawn shape, because the user is leaving this scan."""
        self.collect_paint()
        self.outlines.finish_drawing()

    def remove(self) -> None:
        """Take the layers out of the viewer. They come back with the next change."""
        self._is_wanted = False
        for each in self.managed:
            each.remove()

    def close(self) -> None:
        """Leave the layers to the user, as ordinary ones."""
        self.collect_paint()
        self._connections.close()
        self._redraw.drop()
        self._redraw_rest.drop()
        for each in self.managed:
            each.release()

    def _connect(self) -> None:
        for signal, callback in (
            (self._annotation.changed, self._on_changed),
            (self._annotation.about_to_read, self.collect_paint),
            (self._annotation.choices.events.label, self._on_label),
            (self._jobs.runner.ended, self._redraw.ask),
            (self.outlines.released, self._redraw.ask),
        ):
            self._connections.add(signal, callback)
        self._on_changed({self._view.frame})

    def _on_label(self) -> None:
        self.strokes.collect_paint()
        self._stroked_label = self._annotation.choices.label
        self.strokes.redraw()
        if self.labels.layer is not None:
            self.labels.layer.selected_label = self._stroked_label

    def _on_changed(self, frames: set[int]) -> None:
        self._changed_frames |= frames
        self._redraw.ask()

    def _on_labels_painted(self, frame: int, before: Array, after: Array) -> None:
        with self._jobs.reporting():
            self._jobs.submit_all(self._annotation.paint_labels(frame, before, after))

    def _on_strokes_painted(self, frame: int, before: Array, after: Array) -> None:
        key = Key(self._stroked_label, frame)
        self._jobs.submit_all(self._annotation.paint_strokes(key, before, after))

    def _draw_labels(self, frame: int) -> Array:
        return self._annotation.labels(frame)

    def _draw_strokes(self, frame: int) -> Array:
        record = self._annotation[self._stroked_label, frame]
        return draw_strokes(record, self._annotation.source.frame_shape)

    def _colours(self) -> tuple[str, ...]:
        """Of labels 1, 2 and so on, in whole rounds of the palette, which later labels repeat."""
        rounds = -(-max(self._annotation.structures, default=1) // len(palette.COLOURS))
        labels = range(1, min(rounds * len(palette.COLOURS), MAX_LABEL) + 1)
        return tuple(self._annotation.structure(label).colour for label in labels)

    def _add_missing_layer(self) -> bool:
        """Say whether one was added. Each takes napari 50 ms, so the window responds in between."""
        has_news = self._changed_frames and self._annotation.records
        if (self._is_wanted or has_news) and not self.is_covered:
            for each in (self.labels, self.outlines, self.marks):
                if each.layer is None:
                    each.ensure()
                    return True
        self._is_wanted = False
        return False

    def _draw(self) -> None:
        """Draw the outlines now, and the slower layers on the event loop's next turn."""
        self.collect_paint()
        frame, annotation = self._view.frame, self._annotation
        job = self._jobs.waiting(annotation, annotation.key())
        if job is not None and job.is_refit and frame == self._shown_frame:
            return  # the user's edit is on screen, and its refit is about to follow
        self._shown_frame = frame
        self.outlines.show(frame)
        self._redraw_rest.ask()

    def _draw_rest(self) -> None:
        if self._add_missing_layer():
            self._redraw.ask()
            return
        self.collect_paint()
        frame, changed, self._changed_frames = self._view.frame, self._changed_frames, set()
        if not self.layers:
            return
        records = list(self._annotation.on_frame(frame).values())
        self.marks.show(frame, records, self._annotation.hinges(frame))
        self.labels.recolour(self._colours())
        if frame in changed:  # napari redraws Labels by itself when only the slider moves
            self.labels.redraw()
            self.strokes.redraw()
