"""Which scans and layers are visible, where several scans lie over each other in one viewer."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary, WeakSet

from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_usseg.annotation.source import Source
from napari_usseg.plugin.display.workspace import Workspace
from napari_usseg.plugin.layers.overlapping import (
    fit_sliders,
    overlapping_scans,
    overlaps,
    scan_under,
    scans_in,
    shares_file,
    zoom_to,
)
from napari_usseg.plugin.layers.style import is_live
from napari_usseg.plugin.layers.view import View


class ScanVisibility:
    """Shows one scan at a time in each place, with the layers that belong to it."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._hidden_results: WeakSet[Layer] = WeakSet()
        self._absent: WeakKeyDictionary[Layer, tuple[Source, bool]] = WeakKeyDictionary()

    def is_absent(self, layer: Layer) -> bool:
        """Whether the layer belongs to a scan that no image layer holds at present."""
        return layer in self._absent

    def hide_layers_of(self, workspace: Workspace) -> None:
        """Hide the user's layers on an image that is about to hold another scan."""
        layers, scans = list(self._viewer.layers), scans_in(self._viewer)
        for layer in layers:
            is_users = not (layer in scans or layer in self._absent or is_live(layer))
            if is_users and scan_under(layer, layers, scans) is workspace.view.layer:
                self._absent[layer] = workspace.annotation.source, layer.visible
                layer.visible = False

    def restore_layers_of(self, workspace: Workspace) -> None:
        """Undo `hide_layers_of` for the scan that the workspace now holds."""
        source, image = workspace.annotation.source, workspace.view.layer
        for layer, (own, was_visible) in list(self._absent.items()):
            if shares_file(layer, image) or own.is_same_scan(source):
                del self._absent[layer]
                layer.visible = was_visible

    def uncover(self, workspace: Workspace, workspaces: Sequence[Workspace]) -> None:
        """Show a workspace's scan, and hide those that overlap it.

        If it has no result layers, it takes those of a scan that it covers.
        """
        image, scans = workspace.view.layer, scans_in(self._viewer)
        for each in workspaces:
            scan = each.view.layer
            is_other = scan is not image and (scan not in scans or overlaps(scan, image))
            if is_other and scan in scans:
                workspace.take_layers_from(each)
            if is_other:
                each.results.is_covered = True
                self._hidden_results.update(layer for layer in each.layers if layer.visible)
            elif scan is image and each.results.is_covered:
                each.results.is_covered = False
                each.results.redraw()
        for layer in list(self._hidden_results):
            _set_visible(layer, layer in workspace.layers)
        self._hidden_results.difference_update(workspace.layers)
        clashing = (*overlapping_scans(image, scans), image)
        toggled = [scan for scan in clashing if scan.visible != (scan is image)]
        for scan in toggled:
            others = (layer for layer in self._viewer.layers if not isinstance(layer, Image))
            own = (layer for each in workspaces if each.view.layer is scan for layer in each.layers)
            for layer in (scan, *own, *(layer for layer in others if shares_file(layer, scan))):
                _set_visible(layer, scan is image)
        if toggled:
            zoom_to(self._viewer, image)

    def fit_sliders(self, view: View) -> None:
        """Have the sliders count the frames of this scan, if it is the only visible one."""
        scans = scans_in(self._viewer)
        if len(scans) > 1 or any(layer in self._absent for layer in self._viewer.layers):
            is_alone = [scan for scan in scans if scan.visible] == [view.layer]
            fit_sliders(self._viewer, view, is_alone)


def _set_visible(layer: Layer, visible: bool) -> None:
    if layer.visible != visible:  # napari slices the layer again in any case
        layer.visible = visible
