"""A form for a set of parameters, with all but the main ones folded away."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QLayout, QWidget
from superqt import QCollapsible

from napari_usseg.plugin.widgets.controls import Chooser, number_box, word_chooser
from napari_usseg.plugin.widgets.panel import Panel


class Options:
    """Controls for the parameters of `source`, a function or a dataclass.

    Defaults come from its signature and tooltips from its docstring, so neither can drift.
    `ranges` gives each parameter's words, or its lowest and highest number; a flag has none.
    """

    def __init__(
        self,
        panel: Panel,
        source: Callable[..., Any],
        ranges: Mapping[str, Sequence[Any]],
        main: Sequence[str] = (),
    ) -> None:
        parameters = inspect.signature(source).parameters.values()
        self.defaults = {
            p.name: p.default for p in parameters if p.name in ranges or isinstance(p.default, bool)
        }
        self.controls: dict[str, Any] = {}
        self.folded, body = QCollapsible("More settings"), QWidget()
        form = QFormLayout(body)
        form.setContentsMargins(0, 0, 0, 0)
        for name, default in self.defaults.items():
            control = self.controls[name] = _control(default, ranges.get(name, ()))
            control.setToolTip(_description(source, name))
            (panel.form if name in main else form).addRow(
                name.replace("_", " ").capitalize(), control
            )
        form.addRow(panel.button("Restore defaults", "Set every parameter back.", self.restore))
        self.folded.addWidget(body)
        self.folded.setDuration(0)
        cast(QLayout, self.folded.layout()).setContentsMargins(0, 0, 0, 0)
        self.folded.toggleButton().setToolTip("Parameters that seldom need changing.")
        self.restore()

    @property
    def values(self) -> dict[str, Any]:
        """The keyword arguments that the form stands for."""
        values: dict[str, Any] = {}
        for name, control in self.controls.items():
            if isinstance(control, QCheckBox):
                values[name] = control.isChecked()
            elif isinstance(control, Chooser):
                values[name] = control.value
            else:
                is_auto = control.specialValueText() and control.value() == control.minimum()
                values[name] = None if is_auto else control.value()
        return values

    def restore(self, values: Mapping[str, Any] | None = None) -> None:
        """Show these values, and the default of every other parameter."""
        for name, control in self.controls.items():
            value = (values or {}).get(name, self.defaults[name])
            if isinstance(control, QCheckBox):
                control.setChecked(bool(value))
            elif isinstance(control, Chooser):
                control.show_value(value)
            else:
                control.setValue(control.minimum() if value is None else value)


def _control(default: Any, allowed: Sequence[Any]) -> QWidget:
    if isinstance(default, bool):
        return QCheckBox()
    if isinstance(allowed[0], str):
        return word_chooser(allowed)
    low, high = allowed
    box = number_box(low - (default is None), high, low)
    if isinstance(box, QDoubleSpinBox):
        box.setDecimals(3)
        box.setSingleStep(0.1)
    box.setSpecialValueText("auto" if default is None else "")
    return box


def _description(source: Callable[..., Any], name: str) -> str:
    """What the numpydoc docstring says of a parameter, or else the type that it gives."""
    entry = rf"^(?:\w+, )*{name}(?:, \w+)* : (.*)((?:\n +.+)*)"
    match = re.search(entry, inspect.getdoc(source) or "", re.MULTILINE)
    return " ".join((match[2] or match[1]).replace("`", "").split()) if match else ""
