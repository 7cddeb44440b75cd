"""The layer that shows the discs from which a ventricle's volume is summed."""

from contextlib import suppress

import numpy as np
from napari.layers import Vectors

from napari_usseg.base import palette
from napari_usseg.base.errors import InputError
from napari_usseg.measure.volume import find_discs
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.napari_internals import rewriting
from napari_usseg.plugin.widgets.panel import Panel


class DiscsOverlay:
    """The chosen structure's discs, long axis and mitral line on the frame in view."""

    def __init__(self, panel: Panel) -> None:
        self._state, self._shown = panel.state, False
        self.lines, self._redraw = panel.helper_layer(_new_layer), Debouncer(self._draw, 1)
        panel.connections.add(self._state.changed, self._redraw.ask)
        panel.connections.add(self._state.moved, self._redraw.ask)
        panel.connections.on_close(self._redraw.drop)

    def set_shown(self, shown: bool) -> None:
        """Add or remove the layer."""
        self._shown = shown
        self._draw()

    def _draw(self) -> None:
        workspace = self._state.current
        if workspace is None or not self._shown:
            self.lines.remove()
            return
        view, outline = workspace.view, workspace.record.outline
        lines = np.empty((0, 2))
        if outline is not None and outline.is_polygon:
            with suppress(InputError):  # the table says what is wrong with the outline
                discs = find_discs(
                    outline.contour, workspace.annotation.source.scale_at(outline.contour)
                )
                lines = np.vstack([*discs.chords, discs.axis, discs.hinges])
        starts, ends = view.embed(lines[::2]), view.embed(lines[1::2])
        with rewriting(layer := self.lines.ensure()):
            layer.data = np.stack([starts, ends - starts], axis=1)


def _new_layer(view: View) -> Vectors:
    look = {"edge_color": palette.PROMPT, "edge_width": style.line_width(view) * 0.7}
    return Vectors(ndim=view.layer.ndim, vector_style="line", **look, **style.beside(view, "discs"))
