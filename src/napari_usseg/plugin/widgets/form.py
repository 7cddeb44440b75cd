"""The parameters of a console function as a magicgui form, with all but the main ones folded."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from magicgui import magicgui
from magicgui.widgets import EmptyWidget, FloatSpinBox
from qtpy.QtWidgets import QFormLayout, QLayout, QWidget
from superqt import QCollapsible

from napari_usseg.plugin.widgets.controls import row_of
from napari_usseg.plugin.widgets.panel import Panel

_DECIMALS = 3
# The panel has controls of its own for these, which follow the viewer's scan, frame and prior.
_FROM_PANEL = ("image", "prompt", "region", "prior", "frame", "show_levels")


class FunctionForm:
    """Rows that magicgui generates from `function`, added to a panel.

    Types, ranges and defaults come from the function's signature and tooltips from its docstring.

    Parameters
    ----------
    panel : Panel
    function : callable
    main : sequence of str
        The parameters that are always in view. The others are in `folded`, which the panel adds.
    paper : callable
        From the form's values, those that the "As in the paper" button sets.
    """

    def __init__(
        self,
        panel: Panel,
        function: Callable[..., Any],
        main: Sequence[str],
        paper: Callable[[Mapping[str, Any]], Mapping[str, Any]],
    ) -> None:
        parameters = inspect.signature(function).parameters
        choices: dict[str, Any] = {name: _widget_options(p) for name, p in parameters.items()}
        self.gui = magicgui(function, call_button=False, labels=False, **choices)
        # Its rows move into the panel's layout. The emptied container goes when the panel does.
        self.gui.native.setParent(panel)
        self.gui.native.hide()
        self.defaults = {n: p.default for n, p in parameters.items() if n not in _FROM_PANEL}
        self.folded, more = _folded_rows()
        self.folded.setHidden(set(self.defaults) <= set(main))
        for name in self.defaults:
            widget = self.gui[name]
            if isinstance(self.defaults[name], float):
                widget.native.setDecimals(_DECIMALS)
            if name not in main and isinstance(self.defaults[name], bool):
                widget.text = widget.label.capitalize()
                more.addRow(widget.native)
            else:
                (panel.form if name in main else more).addRow(
                    widget.label.capitalize(), widget.native
                )
        self.paper_button = panel.button(
            "As in the paper",
            "Set every parameter to the method that the paper prints, without our additions.",
            lambda: self.restore(paper(self.values)),
        )
        self.defaults_button = panel.button(
            "Defaults", "Set every parameter back to its default.", self.restore
        )
        panel.add("Preset", row_of(self.defaults_button, self.paper_button))
        self.restore()

    @property
    def values(self) -> dict[str, Any]:
        """The function's keyword arguments."""
        return {name: self.gui[name].value for name in self.defaults}

    def restore(self, values: Mapping[str, Any] | None = None) -> None:
        """Show these values, and the default of every other parameter."""
        for name, default in self.defaults.items():
            self.gui[name].value = (values or {}).get(name, default)


class _OptionalSpinBox(FloatSpinBox):
    """A positive number, or None, which shows as "auto". magicgui's own boxes always hold one."""

    def __init__(self, **options: Any) -> None:
        self._kind = type(options["min"])
        options.update(min=0, value=0, step=options["min"])
        super().__init__(**options)
        self.native.setDecimals(0 if self._kind is int else _DECIMALS)
        self.native.setSpecialValueText("auto")

    @property
    def value(self) -> Any:
        return self._kind(self.native.value()) or None

    @value.setter
    def value(self, value: Any) -> None:
        self.native.setValue(value or 0)


def _widget_options(parameter: inspect.Parameter) -> dict[str, Any]:
    """What magicgui cannot tell from a parameter's annotation."""
    if parameter.name in _FROM_PANEL:
        return {"widget_type": EmptyWidget}
    return {"widget_type": _OptionalSpinBox} if parameter.default is None else {}


def _folded_rows() -> tuple[QCollapsible, QFormLayout]:
    folded, body = QCollapsible("More settings"), QWidget()
    rows = QFormLayout(body)
    rows.setContentsMargins(0, 0, 0, 0)
    folded.addWidget(body)
    folded.setDuration(0)
    cast(QLayout, folded.layout()).setContentsMargins(0, 0, 0, 0)
    folded.toggleButton().setToolTip("Parameters that seldom need changing.")
    return folded, rows
