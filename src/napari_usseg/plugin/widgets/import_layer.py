"""The row that takes outlines over from a layer of the user's."""

from functools import partial

from napari_usseg.io.study import Record
from napari_usseg.plugin.outlines.import_layer import adopt, adoption_steps
from napari_usseg.plugin.outlines.model import Key, Outlines
from napari_usseg.plugin.widgets.controls import labels_chooser, row_of
from napari_usseg.plugin.widgets.panel import Panel


class LayerImporter:
    """A list of layers and a button, which it adds to the panel's form."""

    def __init__(self, panel: Panel, every_frame: bool) -> None:
        self._panel, self._every_frame = panel, every_frame
        self.layer = labels_chooser(panel.state, panel.connections)
        self.layer.setToolTip("A Labels or Shapes layer that already outlines the structure.")
        frames = "every frame" if every_frame else "the frame in view"
        self.button = panel.button("Import", f"Copy its outline on {frames}.", self.run)
        self.button.setFixedWidth(60)
        panel.add("From layer", row_of(self.layer, self.button))

    def run(self) -> None:
        """Copy the layer's outlines of the chosen structure."""
        workspace = self._panel.state.workspace
        steps = adoption_steps(
            self.layer.value, workspace.view, workspace.key.label, self._every_frame
        )
        self._panel.runner.start(steps, partial(self._take, workspace.outlines))

    def _take(self, outlines: Outlines, records: dict[Key, Record]) -> None:
        taken = adopt(outlines, records)
        kept = " The others keep your hand edits." if taken < len(records) else ""
        self._panel.say(f"Imported {taken} of {len(records)} outlines.{kept}")
