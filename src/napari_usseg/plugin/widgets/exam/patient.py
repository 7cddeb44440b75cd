"""The Patient tab."""

from functools import partial

from qtpy.QtWidgets import QLineEdit

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.summary import VIEWS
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
        self.views: dict[str, tuple[Chooser, Chooser]] = {}
        for view in VIEWS:
            ed, es = (Chooser(partial(self._scans, none)) for none in ("Automatic", "No ES still"))
            self.views[view] = ed, es
            ed.setToolTip(f"The {view} cine of the biplane values, or its still at end-diastole.")
            es.setToolTip("Its still at end-systole. A cine needs none.")
            ed.activated.connect(partial(self._pair, ed))
            es.activated.connect(partial(self._pair, ed))
            panel.add(f"Biplane {view}", row_of(ed, es))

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
        views = exam.paired or [[each] if each else [] for each in exam.pairing]
        for choosers, readings in zip(self.views.values(), views, strict=True):
            for chooser, reading in zip(choosers, [*readings, None, None], strict=False):
                chooser.refresh()
                chooser.show_value(reading)

    def _scans(self, nothing: str) -> list[tuple[str, Annotation | None]]:
        return [(nothing, None), *((each.source.name, each) for each in self._state.exam.scans)]

    def _describe(self) -> None:
        with self._panel.reporting():
            height, weight = self.height.value() or None, self.weight.value() or None
            self._state.exam.describe(patient=self.name.text(), height_cm=height, weight_kg=weight)

    def _pair(self, changed: Chooser, _: int) -> None:
        """A choice that is refused stays on show, so that the user can complete it."""
        four, two = ([c.value for c in view if c.value] or None for view in self.views.values())
        with self._panel.reporting():
            self._state.exam.pair(*((four, two) if changed.value else (None, None)))
            self._panel.say("")
