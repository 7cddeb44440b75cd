"""The Outline tab: the chosen structure, Segment's tools, and the settings of an analysis."""

from itertools import groupby
from typing import Any

from qtpy.QtGui import QColor
from qtpy.QtWidgets import QCheckBox, QColorDialog, QLineEdit

from napari_usseg.annotation.model import Annotation
from napari_usseg.measure.tables import STRUCTURES
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.widgets.controls import Chooser, number_box, row_of
from napari_usseg.plugin.widgets.exam.discs import DiscsOverlay
from napari_usseg.plugin.widgets.panel import Panel, text_label
from napari_usseg.plugin.widgets.priors import PriorChooser
from napari_usseg.plugin.widgets.prompting import PromptLayers
from napari_usseg.plugin.widgets.tools import Tools

_METHODS = {"Speckle motion": "auto", "Multiscale snake": "multiscale", "Naive snake": "naive"}
_MOST_RANGES = 8


class OutlineTab:
    """A marking tool works once here, and then gives the mouse back."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state = panel, panel.state
        self.prompting = PromptLayers(panel, replace=True)
        self.tools = Tools(panel, self.prompting)
        release = Debouncer(self._state.release_tool)
        self.prompting.marked.connect(release.ask)
        panel.connections.on_close(release.drop)
        self.clear = panel.button(
            "Clear", "Remove this frame's outline and its edits.", self._clear
        )
        hint = "Make this frame a keyframe as it is, or let tracking replace it again."
        self.keyframe = panel.button("Keyframe on/off", hint, self._toggle_keyframe)
        self.show_discs, self.discs = QCheckBox("Discs"), DiscsOverlay(panel)
        self.show_discs.setToolTip("Draw the ventricle's discs and long axis.")
        self.show_discs.toggled.connect(self.discs.set_shown)
        panel.add("", row_of(self.clear, self.keyframe, self.show_discs))

        self.name = QLineEdit()
        self.name.setToolTip("What the panel and the report call the chosen structure.")
        self.name.editingFinished.connect(self._rename)
        colour = panel.button("Colour…", "Choose the structure's colour.", self._ask_colour)
        panel.add("Name", row_of(self.name, colour))
        hint = "A ventricle has volumes and strain, and a vessel a lumen diameter."
        self.measure = panel.add("Measure as", Chooser(lambda: [(n, n) for n in STRUCTURES]), hint)
        self.measure.activated.connect(lambda: self._set(measure=self.measure.value))
        self.prior = PriorChooser(panel, self._on_prior)
        hint = "For a structure. Speckle motion is the most accurate; the snakes are the paper's."
        self.method = panel.add("Tracking", Chooser(_METHODS.items), hint)
        self.keyframes = panel.add(
            "Keyframes", text_label(), "The frames you outlined or corrected."
        )
        self.lost = panel.add("Lost", text_label(), "The frames on which the structure was lost.")

        self.times = [number_box(0.0, 36_000, 0, "s") for _ in range(3)]
        hints = (
            "The baseline's start.",
            "The baseline's end.",
            "The cuff's release; 0 if unknown.",
        )
        for box, hint in zip(self.times, hints, strict=True):
            box.setToolTip(f"For a vessel's flow-mediated dilation. {hint}")
            box.setDecimals(1)
            box.editingFinished.connect(self._set_protocol)
        panel.add("Baseline", row_of(*self.times[:2]))
        panel.add("Release", self.times[2])

    def refresh(self) -> None:
        """Show the chosen structure of the current reading."""
        if self._state.current is None:
            return
        reading, label = self._reading(), self._state.choices.label
        structure, records = reading.structure(label), reading.of_structure(label)
        if not self.name.isModified():
            self.name.setText(structure.name)
        self.measure.show_value(structure.measure)
        self.measure.setEnabled(reading.kind == "structure" or label not in reading.state.labels)
        self.prior.show_prior(structure.prior or self._state.choices.prior)
        self.keyframes.setText(_ranges([frame for frame in records if records[frame].keyframe]))
        self.lost.setText(_ranges(reading.lost_frames(label)))
        stated = (*(reading.state.baseline or (0, 0)), reading.state.release or 0)
        for box, value in zip(self.times, stated, strict=True):
            box.setEnabled(reading.results().kind == "vessel")
            if not any(each.hasFocus() for each in self.times):
                box.setValue(value)

    def _reading(self) -> Annotation:
        return self._state.workspace.annotation

    def _set(self, **values: Any) -> None:
        with self._panel.reporting():
            self._reading().set_structure(self._state.choices.label, **values)

    def _rename(self) -> None:
        if self.name.isModified():
            self.name.setModified(False)
            self._set(name=self.name.text())

    def _ask_colour(self) -> None:
        now = QColor(self._reading().structure(self._state.choices.label).colour)
        if (colour := QColorDialog.getColor(now, self._panel)).isValid():
            self._set(colour=colour.name())

    def _on_prior(self) -> None:
        if self._state.current is not None:
            self._set(prior=self._state.choices.prior)

    def _clear(self) -> None:
        self._reading().clear()

    def _toggle_keyframe(self) -> None:
        self._reading().set_keyframe(not self._state.workspace.record.keyframe)

    def _set_protocol(self) -> None:
        start, end, release = (box.value() for box in self.times)
        with self._panel.reporting():
            reading = self._reading()
            protocol = ((start, end), release or None) if end else (None, None)
            if protocol != (reading.state.baseline, reading.state.release):
                reading.set_protocol(*protocol)


def _ranges(frames: list[int]) -> str:
    """Sorted frames as text, such as "0, 4-7"."""
    runs = [[f for _, f in run] for _, run in groupby(enumerate(frames), lambda at: at[1] - at[0])]
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(parts[:_MOST_RANGES] + ["…"] * (len(parts) > _MOST_RANGES)) or "none"
