"""Calibrate a scan from a line of known length."""

from napari.components import ViewerModel

from napari_usseg.base import palette
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import UnevenFrameTime
from napari_usseg.io.scan import spacing_from_line
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.prompts import shapes_by_frame
from napari_usseg.plugin.widgets.controls import number_box, row_of
from napari_usseg.plugin.widgets.panel import Panel, note


class CalibrateWidget(Panel):
    """Sets the image's scale and units. Its outlines, and layers on its grid, go with it."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.image = self.add_image()
        self.now = self.add("Now", note(), "The calibration that measurements use.")
        self.ruler = self.helper_layer(lambda view: style.new_shapes(view, "ruler", palette.PROMPT))
        hint = "Then drag along a known distance, such as the depth marks."
        self.draw_button = self.add("", self.button("Draw a line", hint, self._draw))
        self.length = number_box(0.01, 1000, 10, "mm")
        self.length.setToolTip("The true length of the line.")
        self.set_length = self.button("Set scale", "Calibrate from the line.", self._from_line)
        self.add("Its length", row_of(self.length, self.set_length))
        self.rate = number_box(0.01, 20_000, 30, "Hz")
        self.rate.setToolTip("Frames per second.")
        self.set_rate = self.button("Set rate", "Set the time between frames.", self._from_rate)
        self.add("Frame rate", row_of(self.rate, self.set_rate))
        self.connections.add(self.state.changed, self._describe)
        self._describe()

    def _draw(self) -> None:
        self.ruler.activate("add_line")
        self.say(self.draw_button.toolTip())

    def _from_line(self) -> None:
        view, ruler = self.state.workspace.view, self.ruler.layer
        frames = shapes_by_frame(ruler, view).values() if ruler is not None else ()
        lines = {index: ends for shapes in frames for index, (_, ends) in shapes.items()}
        if not lines:
            raise InputError("Draw a line of known length first.")
        spacing = spacing_from_line(lines[max(lines)], self.length.value(), view.scale)
        calibrate(view, spacing, None, self.viewer.layers)
        self.viewer.reset_view()
        self.say("The scale is set.")

    def _from_rate(self) -> None:
        view = self.state.workspace.view
        if len(view.frames) < 2:
            raise InputError(f"{view.layer.name} is a still, so it has no frame rate.")
        calibrate(view, None, 1 / self.rate.value(), self.viewer.layers)
        view.show_in(self.viewer)
        self.say("The frame rate is set.")

    def _describe(self) -> None:
        view = self.state.current and self.state.current.view
        text = "no calibration"
        if view and view.spacing:
            text = "{:.4g} x {:.4g} mm a pixel".format(*view.spacing)
        elif view and view.scan and any(pane.spacing for pane in view.scan.panes):
            text = "each pane has its own scale"
        elif view and view.aspect:
            text += "; pixels of shape {:.4g} x {:.4g}".format(*view.aspect)
        if view and (step := view.frame_time):
            uneven = " (median; each frame has its own time)" * isinstance(step, UnevenFrameTime)
            text += f"\n{1 / step:.4g} Hz{uneven}"
        self.now.setText(text)
