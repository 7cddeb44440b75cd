"""A small plot in napari's colours, with a cursor that moves without a redraw."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import Signal
from qtpy.QtGui import QColor, QPainter, QPaintEvent

# isort: split
# matplotlib takes whichever Qt binding is loaded, so qtpy has to come first.
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg

from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.widgets.panel import Panel

_MARGINS = 44, 10, 4  # pixels to the left, right and top of the axes


class Plot(FigureCanvasQTAgg):
    """Shows what `draw` puts on its axes, again whenever the theme changes.

    `below` is the room under the axes, in pixels.
    """

    pressed = Signal(float)
    """The x at which the user clicked or dragged."""

    def __init__(
        self, panel: Panel, draw: Callable[[Axes], object], height: int = 150, below: int = 36
    ) -> None:
        self._drawing = Debouncer(self._draw_if_shown)
        panel.connections.on_close(self._drawing.drop)
        super().__init__(Figure())
        self.axes = self.figure.add_subplot()
        self.cursor_at: float | None = None
        self.ink = ""
        self._viewer, self._draw_on = panel.viewer, draw
        self._below = below
        self.setFixedHeight(height)
        self.mpl_connect("resize_event", self._place_axes)
        for event in ("button_press_event", "motion_notify_event"):
            self.mpl_connect(event, self._on_mouse)
        panel.connections.add(panel.viewer.events.theme, self.redraw)

    def redraw(self) -> None:
        """Plot anew."""
        theme, axes = get_theme(self._viewer.theme), self.axes
        self.ink = theme.text.as_hex()
        for artist in (*axes.lines, *axes.patches, *axes.texts):  # much quicker than `clear`
            artist.remove()
        self.figure.set_facecolor(theme.background.as_hex())
        axes.set_facecolor("none")
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color(self.ink)
        axes.tick_params(colors=self.ink, labelsize=7, pad=2)
        axes.locator_params(nbins=4)
        self._draw_on(axes)
        for label in (axes.xaxis.label, axes.yaxis.label):
            label.set(color=self.ink, size=8)
        axes.relim()
        axes.autoscale_view()
        self.draw_idle()

    def draw_idle(self) -> None:
        """Draw on a turn of the event loop that has no other slow work."""
        self._drawing.ask()

    def move_cursor(self, x: float | None) -> None:
        """Put the vertical line at `x`."""
        self.cursor_at = x
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the cursor over matplotlib's finished picture."""
        super().paintEvent(event)
        low, high = self.axes.get_xlim()
        if self.cursor_at is not None and low <= self.cursor_at <= high:
            box = self.axes.get_position()
            x = round(self.width() * (box.x0 + box.width * (self.cursor_at - low) / (high - low)))
            painter = QPainter(self)
            painter.setPen(QColor(self.ink))
            painter.drawLine(x, _MARGINS[2], x, self.height() - self._below)
            painter.end()

    def _draw_if_shown(self) -> None:
        if not self.isHidden() and self.width() > 0:
            self.draw()

    def _place_axes(self, _: object) -> None:
        (left, right, top), width, height = _MARGINS, max(self.width(), 100), self.height()
        self.figure.subplots_adjust(
            left / width, self._below / height, 1 - right / width, 1 - top / height
        )

    def _on_mouse(self, event: Any) -> None:
        if event.button == 1 and event.xdata is not None:
            self.pressed.emit(event.xdata)
