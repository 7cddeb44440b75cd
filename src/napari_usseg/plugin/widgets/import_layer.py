"""The row that imports outlines from a layer of the user's."""

from napari_usseg.geometry.outline import Outline
from napari_usseg.plugin.layers.outlines import outline_steps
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
        workspace, layer = self._panel.state.workspace, self.layer.value
        annotation, view, (label, frame) = workspace.annotation, workspace.view, workspace.key
        # A layer with fewer axes than the image labels only the frame in view.
        whole = self._every_frame and layer is not None and layer.ndim >= view.layer.ndim
        frames = range(len(view.frames)) if whole else [frame]

        def take(outlines: dict[int, Outline]) -> None:
            replaces = bool(annotation.outlines(label)) if whole else False
            if whole:
                annotation.import_outlines(outlines, label)
            else:
                annotation.import_outline(outlines[frame], label, frame)
            note = " They replace the earlier ones, which Undo brings back." if replaces else ""
            self._panel.say(f"Imported {len(outlines)} of {len(frames)} frames.{note}")

        self._panel.runner.start(outline_steps(layer, view, label, frames), take)
