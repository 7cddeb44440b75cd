"""The Patient tab."""

from functools import partial

from qtpy.QtWidgets import QLineEdit

from napari_usseg.annotation.model import Annotation
from napari_usseg.plugin.widgets.controls import Chooser, number_box, row_of
from napari_usseg.plugin.widgets.panel import Panel


class PatientTab:
    """The name on the report, the body's size, and the two views of a biplane volume."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state = panel, panel.state
        hint = "The only name on the report. It is kept in a saved exam, and nowhere else."
        self.name = panel.add("Name or code", QLineEdit(), hint)
        self.height, self.weight = number_box(0.0, 280, 0, "cm"), number_box(0.0, 500, 0, "kg")
        for box, quantity in ((self.height, "height"), (self.weight, "weight")):
            box.setDecimals(1)
            box.setSpecialValueText(f"No {quantity}")
            box.setToolTip(f"The {quantity}. With both, volumes and mass are also given per m².")
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self._describe)
        self.name.textEdited.connect(self._describe)
        panel.add("Body", row_of(self.height, self.weight))
        self.four, self.two = Chooser(self._scans), Chooser(self._scans)
        for chooser, view in ((self.four, "4CH"), (self.two, "2CH")):
            panel.add(f"Biplane {view}", chooser, f"The {view} scan of the biplane volumes.")
            chooser.activated.connect(partial(self._pair, chooser))

    def refresh(self) -> None:
        """Show the current exam."""
        exam = self._state.exam
        if self.name.text().strip() != (exam.patient or "").strip():
            self.name.setText(exam.patient or "")
        for box, value in ((self.height, exam.height_cm), (self.weight, exam.weight_kg)):
            box.blockSignals(True)
            if box.value() != (value or 0):
                box.setValue(value or 0)
            box.blockSignals(False)
        for chooser, reading in zip((self.four, self.two), exam.pairing, strict=True):
            chooser.refresh()
            chooser.show_value(reading)

    def _scans(self) -> list[tuple[str, Annotation | None]]:
        return [("Automatic", None), *((each.source.name, each) for each in self._state.exam.scans)]

    def _describe(self) -> None:
        with self._panel.reporting():
            height, weight = self.height.value() or None, self.weight.value() or None
            self._state.exam.describe(patient=self.name.text(), height_cm=height, weight_kg=weight)

    def _pair(self, changed: Chooser, _: int) -> None:
        pair = (self.four.value, self.two.value) if changed.value else (None, None)
        if changed.value and None in pair:
            self._panel.say("Choose the other view too.")
            return
        with self._panel.reporting():
            self._state.exam.pair(*pair)
            self._panel.say("")
        self.refresh()
