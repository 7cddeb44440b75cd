"""The mouse tools that mark, draw and correct a structure."""

from functools import partial

from psygnal import Signal
from qtpy.QtWidgets import QPushButton

from napari_usseg.annotation.painting import INSIDE, OUTSIDE
from napari_usseg.plugin.display.managed_layers import ManagedLayer
from napari_usseg.plugin.widgets.controls import row_of
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.prompting import PromptLayers

_NO_TOOL = "Another layer has the mouse. Press a tool to carry on."
# By row of buttons: each tool's napari mode, and what to do with it.
_TOOLS = {
    "Mark": {
        "Click": ("add", "Click inside the structure."),
        "3 points": ("add", "Click the apex and both mitral hinges, in any order."),
        "Box": ("add_rectangle", "Drag a box round the structure."),
        "Lasso": ("add_polygon_lasso", "Draw roughly along the border."),
    },
    "Draw": {
        "Region": ("add_polygon", "Click along the border, and double-click to close it."),
        "Part": ("add_polygon", "Click round a hole, or another piece, of the chosen structure."),
        "Curve": ("add_polyline", "Click along an open curve, and double-click to end it."),
        "Pair": ("add_line", "Drag from one point to the other."),
    },
    "Vertex": {
        "Drag": ("direct", "Drag a vertex to the border. It stays there, and the rest follows."),
        "Add": ("vertex_insert", "Click where the border is. The outline will pass through."),
        "Delete": ("vertex_remove", "Click a vertex to cut it off, or a pin to release it."),
    },
    "Paint": {
        "Inside": ("paint", "Paint what must lie inside the outline."),
        "Outside": ("paint", "Paint what must lie outside the outline."),
        "Erase": ("erase", "Rub out strokes."),
    },
}


class Tools:
    """Rows of buttons, which it adds to the panel's form. Each gives the mouse to a layer."""

    used = Signal(str)
    """With the group of the tool that now has the mouse."""

    def __init__(self, panel: Panel, prompting: PromptLayers) -> None:
        self._panel, self._prompting = panel, prompting
        self._tool: tuple[str, str, ManagedLayer | None] = "", "", None
        self.buttons: dict[str, QPushButton] = {}
        for group, tools in _TOOLS.items():
            for name, (_, hint) in tools.items():
                self.buttons[name] = panel.button(name, hint, partial(self.use, name))
                self.buttons[name].setCheckable(True)
            panel.add(group, row_of(*(self.buttons[name] for name in tools)))
        hint = "Step to the next outline that the click may have meant."
        self.other_size = panel.add("", panel.button("Other size", hint, self._other_size))
        panel.connections.add(panel.viewer.layers.selection.events.active, self._follow)
        panel.connections.add(panel.state.tool_released, self._on_released)

    def use(self, tool: str) -> None:
        """Give the mouse to one of the tools."""
        self._check(None)
        group = next(group for group, tools in _TOOLS.items() if tool in tools)
        (mode, hint), workspace = _TOOLS[group][tool], self._panel.state.workspace
        managed: ManagedLayer = (
            workspace.results.strokes if group == "Paint" else workspace.results.outlines
        )
        if group == "Mark":
            managed = self._prompting.points if mode == "add" else self._prompting.shapes
            self._prompting.expect(3 if tool == "3 points" else 1)
            self._prompting.watch(None)
        layer = managed.activate(mode)
        workspace.results.outlines.draws_parts = tool == "Part"
        if group == "Vertex":
            workspace.results.outlines.select_for_editing()
        elif mode == "paint":
            layer.selected_label, layer.opacity = INSIDE if tool == "Inside" else OUTSIDE, 0.6
        self._tool = tool, mode, managed
        self._check(tool)
        self.used.emit(group)
        self._panel.say(hint)

    def _other_size(self) -> None:
        # There is nothing to confirm: it keeps the edits, and refuses outlines of no click.
        self._panel.state.workspace.segment(other_size=True, replace=True)

    def _check(self, tool: str | None) -> None:
        for name, button in self.buttons.items():
            button.setChecked(name == tool)

    def _on_released(self) -> None:
        """The tool has done its job, so there is nothing to carry on with."""
        self._follow()
        if self._panel.status.text() == _NO_TOOL:
            self._panel.say("")
        self._tool = "", "", None

    def _follow(self) -> None:
        """A tool is in use for as long as its layer is the active one, in its mode."""
        (tool, mode, managed), panel = self._tool, self._panel
        layer = managed.layer if managed else None
        in_use = layer is not None and layer in panel.viewer.layers.selection and layer.mode == mode
        self._check(tool if in_use else None)
        if tool and panel.status.text() in (self.buttons[tool].toolTip(), _NO_TOOL):
            panel.say(self.buttons[tool].toolTip() if in_use else _NO_TOOL)
