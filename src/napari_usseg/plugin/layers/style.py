"""New layers for results, placed on their image and with sizes that suit it."""

from collections.abc import Sequence
from typing import Any

from napari.layers import Labels, Layer, Points, Shapes
from napari.utils.colormaps import CyclicLabelColormap
from napari.utils.colormaps.standardize_color import transform_color

from napari_usseg.base.palette import COLOURS
from napari_usseg.base.types import Array
from napari_usseg.plugin.layers.view import SCAN, View, place_like, placement
from napari_usseg.plugin.napari_internals import forget_extent, rewriting

RESULT, LIVE = "napari-usseg result", "napari-usseg live"
"""Metadata keys: of the plugin's output, and of the part of it that the plugin keeps up to date."""


def is_live(layer: Layer) -> bool:
    """Whether the plugin keeps this very layer up to date. A duplicate has its metadata too."""
    return layer.metadata.get(LIVE) == id(layer)


def line_width(view: View) -> float:
    """A line that is about two screen pixels wide when the image fills the canvas."""
    return max(view.frames.frame_shape) / 350


def beside(view: View, name: str) -> dict[str, Any]:
    """The arguments of a layer that lies on the image and is named after it."""
    metadata = {RESULT: True} | ({SCAN: view.scan} if view.scan else {})
    return {"name": f"{view.layer.name} {name}", "metadata": metadata, **placement(view.layer)}


def put_beside(layer: Layer, view: View, name: str) -> None:
    """Place and name an existing layer as `beside` does a new one."""
    arguments = beside(view, name)
    layer.metadata.pop(SCAN, None)
    layer.metadata.update(arguments["metadata"])
    layer.name = arguments["name"]
    place_like(view.layer, [layer])
    forget_extent(layer)


def label_colours(colours: Sequence[str]) -> CyclicLabelColormap:
    """The colormap in which labels 1, 2 and so on have these colours."""
    return CyclicLabelColormap(colors=["transparent", *colours])


def new_labels(view: View, name: str, data: Any, colours: Sequence[str] = COLOURS) -> Labels:
    """A Labels layer on the image."""
    colormap = label_colours(colours)
    return Labels(data, colormap=colormap, opacity=0.25, multiscale=False, **beside(view, name))


def new_points(view: View, name: str, colour: str) -> Points:
    """An empty Points layer on the image."""
    return Points(
        ndim=view.layer.ndim,
        size=5 * line_width(view),
        face_color=colour,
        border_width=0,
        **beside(view, name),
    )


def new_shapes(view: View, name: str, colour: str) -> Shapes:
    """An empty Shapes layer on the image."""
    layer = Shapes(ndim=view.layer.ndim, opacity=1.0, **beside(view, name))
    layer.current_edge_color, layer.current_face_color = colour, "transparent"
    layer.current_edge_width = line_width(view)
    return layer


def set_shapes(
    layer: Shapes,
    view: View,
    shapes: Sequence[Array],
    kind: str | list[str] = "polygon",
    colours: Any = None,
) -> None:
    """Replace the shapes of one of the plugin's own layers with these, on the frame of `view`."""
    data = [view.embed(shape) for shape in shapes]
    colours = layer.current_edge_color if colours is None else colours
    kinds = [kind] * len(data) if isinstance(kind, str) else kind
    with rewriting(layer):
        if data and layer.shape_type == kinds:  # half the cost of starting afresh
            layer.data = data
            if (layer.edge_color != transform_color(colours)).any():
                layer.edge_color = colours
            return
        if layer.nshapes:
            layer.data = []
        if data:
            layer.add(data, shape_type=kinds, edge_color=colours, face_color="transparent")
