"""What the widgets of one viewer share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from napari.components import ViewerModel
from napari.layers import Image, Layer
from psygnal import Signal

from napari_usseg.annotation.autosave import has_earlier_work, read_ahead_steps
from napari_usseg.annotation.choices import Choices
from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.lineage import Lineage
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.source import Source
from napari_usseg.base.errors import InputError
from napari_usseg.io.training_sets import TrainingSet
from napari_usseg.plugin import napari_internals
from napari_usseg.plugin.display.autosaves import Autosaves
from napari_usseg.plugin.display.job_queue import JobQueue
from napari_usseg.plugin.display.shared_image import SharedImage, show_instead
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.display.visibility import ScanVisibility
from napari_usseg.plugin.display.workspace import Workspace
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.overlapping import scans_in, zoom_to
from napari_usseg.plugin.layers.style import LIVE
from napari_usseg.plugin.layers.view import View, last_plane, view_of
from napari_usseg.plugin.responsiveness import keep_responsive
from napari_usseg.plugin.runner import Runner
from napari_usseg.plugin.warm_up import WarmUp
from napari_usseg.prior.model import Prior


class ExamplesKey(NamedTuple):
    """Where training examples came from. `origin` tells apart scans or layers of one name."""

    name: str
    origin: str = ""


class ViewerState:
    """The exam and the image being worked on, each image's workspace, and the loaded priors.

    An image has one workspace for each plane in which it is viewed. An image that the user adds
    joins the exam. Scans of the exam that have no layer of their own share one.
    """

    switched = Signal()
    """To another image or plane."""
    changed = Signal()
    """The outlines, the calibration, the chosen structure or the image changed."""
    moved = Signal()
    """To another frame."""
    closed = Signal()
    """The current image was removed."""
    restored = Signal()
    """The settings of a study were put in place."""
    priors_changed = Signal()
    tool_released = Signal()
    exam_left = Signal()
    """Another exam is about to become the current one."""
    opening = Signal(Path)
    """With a study from File > Open. The Exam panel takes these while it is open."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.choices, self.jobs = Choices(), JobQueue()
        self.priors: dict[str, Prior] = {}
        self.examples: dict[ExamplesKey, TrainingSet] = {}
        self.lineage = Lineage()
        self.workspaces: list[Workspace] = []
        self.current: Workspace | None = None
        self.exam = Exam()
        self.warming, self._reading_ahead = WarmUp(), Runner()
        self.visibility = ScanVisibility(viewer)
        self._shared = SharedImage(viewer)
        self._awaited: tuple[Source, Callable[[], object]] | None = None
        self._adding_image = Debouncer(self._add_image_in_steps, 1)
        self.autosaves = Autosaves()
        self._newest: Layer | None = None
        self._announced: tuple[Workspace | None, Annotation | None] = None, None
        self._fitting = Debouncer(self._fit_sliders)
        self._choosing, self._moved = Debouncer(self._read_ahead), Debouncer(self.moved.emit)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removing.connect(self._enter_canvas)
        viewer.layers.events.removed.connect(self._close_stale)
        viewer.dims.events.order.connect(self._choosing.ask)
        viewer.dims.events.range.connect(self._fitting.ask)
        viewer.dims.events.point.connect(self._moved.ask)
        self.choices.events.label.connect(self._on_change)
        napari_internals.use_plain_shape_helpers()
        keep_responsive(viewer, is_loading=lambda: self.warming.busy)
        self._reading_ahead.failed.connect(self._choose_image)
        self._read_ahead()

    @classmethod
    def of(cls, viewer: ViewerModel) -> "ViewerState":
        """The viewer's one state, which lives as long as the viewer."""
        viewer = napari_internals.unwrapped(viewer)
        return napari_internals.kept_on(viewer, "usseg_state", lambda: cls(viewer))

    @property
    def scans(self) -> list[Image]:
        """The Image layers that are not the plugin's own output."""
        return scans_in(self.viewer)

    @property
    def reading(self) -> Annotation | None:
        """The annotation on show, if there is an image."""
        return self.current.annotation if self.current else None

    @property
    def open_readings(self) -> list[Annotation]:
        """The chosen reading of every open scan, whether or not a layer shows it now."""
        shown = [each.annotation for each in self.workspaces]
        exams = (self.exam, *(each.exam for each in self.workspaces))
        return list(dict.fromkeys([*(scan for exam in exams for scan in exam.scans), *shown]))

    @property
    def busy(self) -> bool:
        """Whether work is under way, or the layers have yet to show its result."""
        is_working = self.warming.busy or self.jobs.runner.busy or self.is_choosing
        is_replacing = self._adding_image.pending or self._shared.tidying.pending
        return is_working or is_replacing or not all(w.results.settled for w in self.workspaces)

    @property
    def is_choosing(self) -> bool:
        """Whether an image was added or removed, and `current` has yet to follow."""
        return self._choosing.pending or self._reading_ahead.busy

    @property
    def has_exam_panel(self) -> bool:
        """Whether the Exam panel is open."""
        return len(self.opening) > 0

    @property
    def workspace(self) -> Workspace:
        """The current workspace, or an error if there is no image."""
        if self.is_choosing:
            self._choose_image()
        if self.current is None:
            raise InputError("Open an image first, or a sample from the File menu.")
        return self.current

    def open(self, image: Image) -> Workspace:
        """Work on this image, in the plane in view."""
        self._newest = None
        workspace = self.workspace_of(image)
        self._switch(workspace)
        return workspace

    def workspace_of(self, image: Image) -> Workspace:
        """The workspace of an image in the plane in view, without switching to it."""
        view = view_of(image, viewer=self.viewer)
        found = [w for w in self.workspaces if w.view.layer is image and w.view.axes == view.axes]
        return found[0] if found else self._new_workspace(view)

    def show_reading(self, reading: Annotation, exam: Exam | None = None) -> Workspace:
        """Work on a reading of the current exam, or of another one that then becomes current."""
        exam = exam or self.exam
        self.autosaves.start(exam)
        readings, shown = exam.readings_of(reading), self._shown_workspaces()
        for each in shown:  # one scan in two exams would have each overwrite the other's autosave
            if each.exam is not exam and exam.readings_of(each.annotation):
                self._leave_exam(each)
                self._change_reading(each, exam.chosen(each.annotation), exam)
        reading.choices = self.choices
        same_scan = (w for w in shown if w.annotation in readings)
        workspace = min(same_scan, key=lambda w: w.annotation is not reading, default=None)
        workspace = workspace or self._share_image(reading, exam)
        self._change_reading(workspace, reading, exam)
        return self.show_scan(workspace.view.layer)

    def when_ready_for(self, source: Source, show: Callable[[], object]) -> None:
        """Call `show` once a layer can hold the scan. The window responds while one is added."""
        self._adding_image.drop()
        self._awaited = source, show
        self._add_image_in_steps()

    def close_scan(self, reading: Annotation) -> None:
        """Take a scan out of the exam and the viewer. Opening it again brings back its outlines."""
        exam, readings = self.exam, self.exam.readings_of(reading)
        if other := next((each for each in exam.scans if each not in readings), None):
            self.show_reading(other)
        for workspace in [w for w in self.workspaces if w.annotation in readings]:
            self._remove(workspace)
        for each in set(readings) & set(exam.readings):
            exam.remove(each)

    def show_scan(self, image: Image) -> Workspace:
        """Work on this image, and hide the scans that overlap it along with their outlines."""
        workspace, selection = self.workspace_of(image), self.viewer.layers.selection
        self.visibility.uncover(workspace, self.workspaces)
        self.open(image)
        if selection.active in self.scans and selection.active is not image:
            selection.active = image  # or the Exam panel would go back to the selected scan
        self._fit_sliders()
        return workspace

    def release_tool(self) -> None:
        """Take the mouse from whichever tool has it, so that a stray click changes nothing."""
        for layer in self.viewer.layers:
            if LIVE in layer.metadata or layer is self.viewer.layers.selection.active:
                layer.mode = "pan_zoom"
        self.tool_released.emit()

    def choose_prior(self, name: str, prior: Prior | None) -> None:
        """Choose a prior, or none, and list it in every widget."""
        if prior is not None:
            self.priors[name] = prior
        self.choices.prior, self.choices.prior_name = prior, name
        self.priors_changed.emit()

    def _new_workspace(self, view: View) -> Workspace:
        """A scan that was deleted and is opened again gets back its outlines and calibration."""
        annotation = Annotation(view.source, choices=self.choices)
        fingerprint = annotation.fingerprint
        deleted = (w for w in self.workspaces if w.view.layer not in self.viewer.layers)
        same = (w for w in deleted if fingerprint and w.annotation.fingerprint == fingerprint)
        old = next(
            (w for w in same if (w.view.axes, w.sizes) == (view.axes, view.frames.sizes)), None
        )
        if old is not None:
            layers = old.layers
            self._close(old)
            for layer in layers:
                self.viewer.layers.remove(layer)
            calibrate(view, old.view.spacing, old.view.frame_time)
            view = view.follow(self.viewer)
            annotation = old.annotation
            annotation.source = view.source
        is_shown = any(each.exam is self.exam for each in self._shown_workspaces())
        if not is_shown or self.exam.is_other_patient(annotation.source):
            self._use_exam(Exam())
        workspace = self._add_workspace(view, annotation, self.exam)
        self.autosaves.start(self.exam)
        self.exam.add(annotation)
        return workspace

    def _add_workspace(self, view: View, annotation: Annotation, exam: Exam) -> Workspace:
        workspace, image = Workspace(self.viewer, view, annotation, exam, self.jobs), view.layer
        self.workspaces.append(workspace)
        image.events.scale.connect(self._on_change, position="last")
        image.events.units.connect(self._on_change, position="last")
        image.events.data.connect(self._close_stale)
        image.events.visible.connect(self._fitting.ask)
        return workspace

    def _shown_workspaces(self) -> list[Workspace]:
        return [each for each in self.workspaces if each.view.layer in self.viewer.layers]

    def _change_reading(self, workspace: Workspace, reading: Annotation, exam: Exam) -> None:
        """Show another reading of the same scan, on the same frame."""
        workspace.exam, reading.choices = exam, self.choices
        if workspace.annotation is not reading:
            reading.frame = workspace.view.frame
            workspace.change_to(reading, exam)

    def _share_image(self, reading: Annotation, exam: Exam) -> Workspace:
        """Put the reading's scan in the shared layer, or in a new one where that cannot hold it."""
        shared, source = self._shared, reading.source
        old = shared.workspace
        if old is not None and (image := shared.image) is not None:
            self.visibility.hide_layers_of(old)
            if shared.can_show(source):
                with image.events.data.blocker(self._close_stale):
                    old.change_to(reading, exam, lambda: show_instead(image, source))
                zoom_to(self.viewer, image)
                return old
        while shared.prepare_step(source):
            pass
        with napari_internals.rearranging_layers(self.viewer):
            frame, image = reading.frame, shared.replace(source)
            shared.workspace = self._add_workspace(last_plane(image).at(frame), reading, exam)
            if old is not None and old in self.workspaces:
                shared.workspace.take_layers_from(old)
                self._close(old)
        self.viewer.dims.order = tuple(range(self.viewer.dims.ndim))
        shared.workspace.show_calibration()
        shared.match_units(image)
        shared.workspace.go_to(frame)
        shared.tidying.ask()
        zoom_to(self.viewer, image)
        return shared.workspace

    def _add_image_in_steps(self) -> None:
        assert self._awaited is not None
        source, show = self._awaited
        is_open = any(w.annotation.source.is_same_scan(source) for w in self._shown_workspaces())
        if not is_open and self._shared.prepare_step(source):
            self._adding_image.ask()
        else:
            self._awaited = None
            self._shared.tidying.ask()
            show()

    def _remove(self, workspace: Workspace) -> None:
        workspace.results.finish_edits()
        workspace.remove_layers()
        if workspace.view.layer in self.viewer.layers:
            self.viewer.layers.remove(workspace.view.layer)
        self._close_stale()

    def _use_exam(self, exam: Exam) -> None:
        if exam is not self.exam:
            self.exam_left.emit()
            self.exam.changed.disconnect(self._on_change)
        self.exam = exam
        exam.changed.connect(self._on_change, unique=True)
        self.autosaves.keep_only({exam, *(each.exam for each in self.workspaces)})

    def _switch(self, workspace: Workspace | None) -> None:
        previous, self.current = self._announced[0], workspace
        now = workspace, self.reading
        if self._announced == now and (workspace is None or workspace.exam is self.exam):
            return
        self._announced = now
        if workspace is not None:
            self.visibility.restore_layers_of(workspace)
            self._use_exam(workspace.exam)
            if workspace.annotation not in self.exam.scans:
                self.exam.choose_observer(workspace.annotation)
        left = previous in self.workspaces and previous not in (workspace, self._shared.workspace)
        if previous and left and previous.annotation.is_blank:
            previous.remove_layers()
        self.switched.emit()
        self.changed.emit()

    def _read_ahead(self) -> None:
        """`_choose_image`, once another thread has read any earlier work on the new scans."""
        sources = (view_of(scan, viewer=self.viewer).source for scan in self._new_scans())
        if saved := list(filter(has_earlier_work, sources)):
            self._reading_ahead.start(read_ahead_steps(saved), lambda _: self._choose_image())
        else:
            self._choose_image()

    def _new_scans(self) -> list[Image]:
        known = {each.view.layer for each in self.workspaces}
        return [scan for scan in self.scans if scan not in known]

    def _choose_image(self) -> None:
        """Switch to a scan that was just opened; otherwise keep the current one."""
        self._choosing.drop()
        self._reading_ahead.cancel()
        scans, current = self.scans, self.current and self.current.view.layer
        for scan in self._new_scans():
            self.workspace_of(scan)
        topmost = sorted(scans, key=lambda scan: scan.visible)[-1:]
        image = next((each for each in (self._newest, current, *topmost) if each in scans), None)
        if image is None:
            self._switch(None)
        elif image is current:
            self.open(image)
        else:
            self.show_scan(image)

    def _fit_sliders(self) -> None:
        if self.current is not None:
            self.visibility.fit_sliders(self.current.view)

    def _on_inserted(self, event: Any) -> None:
        layer = event.value
        if layer in self.scans:
            self._newest = layer
            self._choosing.ask()

    def _enter_canvas(self) -> None:
        napari_internals.enter_canvas_context(self.viewer)

    def _on_change(self) -> None:
        self.changed.emit()

    def _close_stale(self) -> None:
        """Close the workspaces whose image was resized, or removed along with all their layers.

        The widgets are told later: napari may be in the middle of removing several layers.
        """
        for workspace in list(self.workspaces):
            gone = workspace.view.layer not in self.viewer.layers
            resized = workspace.view.frames.sizes != workspace.sizes
            if workspace is self.current and (gone or resized):
                self.current = None
                workspace.stop()
                self.closed.emit()
                self._choosing.ask()
            if resized or (gone and workspace is not self._shared.workspace):
                self._leave_exam(workspace)
            if resized or (gone and not workspace.layers):
                self._close(workspace)

    def _leave_exam(self, workspace: Workspace) -> None:
        exam, reading = workspace.exam, workspace.annotation
        if reading in exam.readings:
            others = {w.annotation for w in self._shown_workspaces() if w is not workspace}
            readings = exam.readings_of(reading)
            for each in [reading] if others & set(readings) else readings:
                exam.remove(each)

    def _close(self, workspace: Workspace) -> None:
        workspace.close()
        self.workspaces.remove(workspace)
        if workspace is self._shared.workspace:
            self._shared.workspace = None
