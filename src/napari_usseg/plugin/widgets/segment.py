"""The Segment widget: mark a structure, get its outline, and correct it."""

from napari.components import ViewerModel
from napari.layers import Labels, Points, Shapes

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.warm_up_tasks import clicking, drawing, networks, refitting
from napari_usseg.base.confidence import CHECK_BELOW
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.record import Record
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.functions.outline import required_prompt
from napari_usseg.plugin.widgets.controls import layer_chooser, row_of, user_layers
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.priors import PriorChooser
from napari_usseg.plugin.widgets.prompting import PromptLayers
from napari_usseg.plugin.widgets.tools import Tools


class OutliningPanel(Panel):
    """A widget that outlines the chosen structure, keeping every hand edit."""

    warm_up_tasks = (clicking, networks, drawing, refitting)

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.watch(self.state.jobs.runner)
        self.connections.add(self.state.jobs.failed, self.warn)
        self.image = self.add_image()
        chooser = layer_chooser(
            self.state, self.connections, user_layers(Points, Shapes, Labels), "As marked"
        )
        tooltip = "What the Segment tools marked, or a Points, Shapes or Labels layer of your own."
        self.prompt = self.add("Prompt", chooser, tooltip)

    def chosen_prompt(self) -> Prompt | None:
        """What the chosen layer marks; None stands for the structure's last prompt."""
        return required_prompt(
            self.prompt.value, self.state.workspace.view, self.state.choices.label
        )

    def cancel(self) -> None:
        """Stop outlining. The outline stays as it was."""
        self.state.jobs.cancel()
        super().cancel()

    def describe(self, record: Record) -> None:
        """Say how far the outline can be trusted."""
        edits = f" Your edits are kept ({len(record.pins)} pinned)." if record.is_edited else ""
        if record.lost:
            self.warn("Tracking lost the wall on this frame. Correct it, and track again.")
        elif record.confidence is None:
            self.say(f"Outlined.{edits}")
        elif record.confidence < CHECK_BELOW and not edits:
            self.warn(f"Confidence {record.confidence:.0%}: check this outline by eye.")
        else:
            marked = record.doubtful is not None and record.doubtful.any()
            doubt = " Doubtful stretches are orange." if marked else ""
            self.say(f"Confidence {record.confidence:.0%}.{doubt}{edits}")


class SegmentWidget(OutliningPanel):
    """Outlines as the user marks, and has the tools for correcting the result."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.prior = PriorChooser(self, self._run_again)
        self.structure = self.add_structure()
        self.prompting = PromptLayers(self)
        self._tools = Tools(self, self.prompting)
        self._tools.used.connect(self._on_tool)
        self.tools, self.use = self._tools.buttons, self._tools.use
        self.other_size = self._tools.other_size
        self.undo = self.button(
            "Undo", "Take back the last change.", lambda: self._annotation().undo()
        )
        self.redo = self.button(
            "Redo", "Make that change again.", lambda: self._annotation().redo()
        )
        self.clear = self.button("Clear", "Remove this outline with its edits.", self._clear)
        hint = "Outline again. A prior of one organ, such as Heart, needs no prompt."
        self.run_button = self.button("Outline", hint, self.run)
        self.add("", row_of(self.run_button, self.undo, self.redo, self.clear))

        self._shown: Record | None = None
        self._setting_up = Debouncer(self._set_up, 1)
        self.prompt.activated.connect(self._on_prompt_layer)
        self.connections.on_close(self._setting_up.drop)
        for signal, callback in (
            (self.state.switched, self._setting_up.ask),
            (self.state.changed, self._update),
            (self.state.moved, self._update),
            (self.state.priors_changed, self._update),
        ):
            self.connections.add(signal, callback)
        self._setting_up.ask()

    @property
    def busy(self) -> bool:
        """Whether the widget has work under way."""
        return super().busy or self._setting_up.pending or self.prompting.busy

    def run(self) -> None:
        """Outline the chosen structure on the frame in view."""
        self.state.workspace.segment(self.chosen_prompt())

    def _on_tool(self, group: str) -> None:
        if group == "Mark":
            self.prompt.show_value(None)
        self.state.workspace.results.prepare()

    def _annotation(self) -> Annotation:
        return self.state.workspace.annotation

    def _clear(self) -> None:
        self._annotation().clear()

    def _set_up(self) -> None:
        self._shown = None
        self.prompting.watch(self.prompt.value)
        with self.reporting():
            if self.state.current is None:
                self.say("Open a scan, or a sample from File > Open Sample.")
            elif self.prompt.value is None and not self._is_measuring():
                self.use("Click")
        self._update()

    def _is_measuring(self) -> bool:
        """Whether a click on the scan is likely to be a stray one."""
        return self.state.has_exam_panel or self._annotation().kind is not None

    def _on_prompt_layer(self) -> None:
        with self.reporting():
            self.prompting.watch(self.prompt.value)
            if self.prompt.value is None:
                self.use("Click")
            else:
                self.viewer.layers.selection.active = self.prompt.value
                self.run()

    def _run_again(self) -> None:
        if (workspace := self.state.current) is None:
            return
        if workspace.annotation.structure().prior:  # it would overrule the choice
            workspace.annotation.set_structure(prior=self.state.choices.prior)
        if workspace.record.prompt is not None:
            workspace.segment()

    def _update(self) -> None:
        workspace = self.state.current
        record = workspace.annotation.records.get(workspace.key) if workspace else None
        self.undo.setEnabled(workspace is not None and workspace.annotation.can_undo)
        self.redo.setEnabled(workspace is not None and workspace.annotation.can_redo)
        self.clear.setEnabled(record is not None)
        own = workspace.annotation.structure().prior if workspace else None
        self.prior.show_prior(own or self.state.choices.prior)
        if record is not self._shown:
            self._shown = record
            if record is not None and record.outline is not None:
                self.describe(record)
            else:
                self.say(f"Structure {self.state.choices.label} has no outline on this frame.")
