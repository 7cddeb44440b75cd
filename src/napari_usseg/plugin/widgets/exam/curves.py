"""The curves over time: a size on each frame, and under it a heart's strain."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from psygnal import Signal

from napari_usseg.annotation.results import Results, phases_of
from napari_usseg.base.palette import COLOURS, DOUBT
from napari_usseg.base.types import Array
from napari_usseg.io.headings import heading
from napari_usseg.measure.tables import curve_of
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.plot import Plot

_HEIGHT, _TICKS, _TALL_PANEL = 82, 16, 800  # pixels
_MOST_SHADED = 40  # beats


class Curves:
    """Two plots, which it adds to the panel's form."""

    pressed = Signal(int)
    """With the frame that the user clicked or dragged to."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._results: Results | None = None
        self._count, self._colour = 1, COLOURS[0]
        hint = (
            "Click or drag to go to a frame. Triangles are ED and ES; doubtful frames are orange."
        )
        self.size = panel.add("", Plot(panel, self._draw_size, _HEIGHT, _TICKS), hint)
        hint = "Longitudinal strain of the whole wall, and thinner that of its six segments."
        self.strain = panel.add("", Plot(panel, self._draw_strain, _HEIGHT - _TICKS + 4, 4), hint)
        self.strain.axes.tick_params(labelbottom=False, bottom=False)
        for plot in (self.size, self.strain):
            plot.pressed.connect(lambda x: self.pressed.emit(round(x)))
            plot.hide()

    def show(self, results: Results | None, count: int, colour: str) -> None:
        """Plot the results of a scan with `count` frames."""
        if (results, colour) == (self._results, self._colour):
            return
        self._results, self._count, self._colour = results, count, colour
        has_strain, is_tall = bool(results and results.strain), self._panel.height() > _TALL_PANEL
        height = round(_HEIGHT * (1.7 if is_tall or not has_strain else 1))
        self.size.setFixedHeight(height)
        self.strain.setFixedHeight(height - _TICKS + 4)
        has_curve = bool(results and results.frames and count > 1)
        for plot, shown in ((self.size, has_curve), (self.strain, has_strain)):
            plot.setVisible(shown)
            if shown:
                plot.redraw()

    def move_cursor(self, frame: int | None) -> None:
        """Mark the frame in view."""
        self.size.move_cursor(frame)
        self.strain.move_cursor(frame)

    def _draw_size(self, axes: Axes) -> None:
        if not (results := self._results) or not results.frames:
            return
        self._prepare(axes, heading(results.curve or "size"))
        frames, values = (
            np.array([row["frame"] for row in results.frames]),
            curve_of(results.frames),
        )
        axes.plot(
            frames, values, color=self._colour, marker="." * (len(frames) < 20), linewidth=1.4
        )
        for phase, marker in zip(zip(*results.phases, strict=True), "^v", strict=False):
            at = np.isin(frames, phase)
            axes.plot(frames[at], values[at], marker, color=self.size.ink, markersize=4)
        along_foot = np.full(len(results.doubtful), 0.04)
        foot = axes.get_xaxis_transform()
        axes.plot(results.doubtful, along_foot, "s", color=DOUBT, markersize=2.5, transform=foot)
        for beat in [each for each in results.beats if each["problem"]][:_MOST_SHADED]:
            axes.axvspan(*phases_of(beat), color=self.size.ink, alpha=0.12, linewidth=0)

    def _draw_strain(self, axes: Axes) -> None:
        if not (results := self._results):
            return
        self._prepare(axes, "Strain (%)")
        for is_left_out, alpha in ((False, 1.0), (True, 0.25)):
            beats = [c for n, c in results.strain.items() if (n in results.left_out) == is_left_out]
            if not beats:
                continue
            frames = _joined(each.frames for each in beats)
            for name, colour in zip(beats[0].segments, COLOURS, strict=False):
                values = _joined(each.segments[name] for each in beats)
                axes.plot(frames, values, color=colour, linewidth=0.6, alpha=0.7 * alpha)
            whole = _joined(each.whole_wall for each in beats)
            axes.plot(frames, whole, color=self.strain.ink, alpha=alpha)

    def _prepare(self, axes: Axes, title: str) -> None:
        axes.set(xlim=(-0.5, self._count - 0.5), ylabel=title)
        axes.locator_params("x", integer=True, nbins=8)
        axes.locator_params("y", nbins=3)
        axes.yaxis.set_major_formatter(lambda y, _: f"{y / 1000:g}k" if abs(y) >= 1e4 else f"{y:g}")


def _joined(curves: Iterable[Array]) -> Array:
    """The curves as one with gaps, since matplotlib takes 0.3 ms for each line."""
    return np.concatenate([part for curve in curves for part in (curve, [np.nan])])
