"""The US Region Calibration module (C.8.5.5): where the tissue is, and at what scale."""

from dataclasses import replace

import pydicom

from napari_usseg.base.types import Spacing
from napari_usseg.io.calibration import plausible_spacing
from napari_usseg.io.scan import ScreenRegion

_FORMAT_2D, _M_MODE, _SPECTRAL = 1, 2, 3
_TISSUE, _COLOUR_FLOW = 1, 2
_CENTIMETRES = 3
_LOW_PRIORITY = 1  # a bit of Region Flags
_OVERHANG = 2  # pixels by which scanners let a region pass the image's edge
_WHOLE_SCREEN = 0.95


def read_regions(
    header: pydicom.Dataset,
) -> tuple[tuple[ScreenRegion, ...], tuple[ScreenRegion, ...]]:
    """The tissue panes and the traces."""
    items = header.get("SequenceOfUltrasoundRegions") or ()
    regions = [(item, region) for item in items if (region := _rectangle(item))]
    traces = [pair for pair in regions if pair[0].get("RegionSpatialFormat") != _FORMAT_2D]
    tissue, flow = [], []
    for item, region in regions:
        if item.get("RegionSpatialFormat") != _FORMAT_2D:
            continue
        if region.bottom > header.Rows + _OVERHANG or region.right > header.Columns + _OVERHANG:
            return (), ()  # resized or cropped since it was calibrated
        covers = tuple(trace for other, trace in traces if _covers(other, trace, item, region))
        pane = replace(region, spacing=_spacing(item), covers=covers)
        if item.get("RegionDataType") == _TISSUE:
            tissue.append(pane)
        elif item.get("RegionDataType") == _COLOUR_FLOW:
            flow.append(pane)
    # A colour box lies on a pane, but one half of a dual display may be declared only as flow.
    whole = [replace(pane, covers=()) for pane in tissue]
    apart = [box for box in flow if not any(pane.holds(*box.middle) for pane in whole)]
    # Some scanners declare the whole screen as one region of no format.
    largest = _WHOLE_SCREEN * header.Rows * header.Columns
    return (*tissue, *apart), tuple(trace for _, trace in traces if trace.area < largest)


def _rectangle(item: pydicom.Dataset) -> ScreenRegion | None:
    top, left, bottom, right = (
        int(item.get(f"RegionLocation{corner}") or 0)
        for corner in ("MinY0", "MinX0", "MaxY1", "MaxX1")
    )
    return ScreenRegion(top, left, bottom, right) if bottom > top and right > left else None


def _covers(
    trace_item: pydicom.Dataset, trace: ScreenRegion, pane_item: pydicom.Dataset, pane: ScreenRegion
) -> bool:
    """Whether a trace replaces the pane's pixels where the two overlap.

    A spectrum or an M-mode strip does, unless the pane has the higher priority (C.8.5.5.1.3) or is
    an inset of it. An ECG is only a line over the tissue.
    """
    if trace_item.get("RegionSpatialFormat") not in (_M_MODE, _SPECTRAL):
        return False
    if trace.holds(pane.top, pane.left) and trace.holds(pane.bottom, pane.right):
        return False
    trace_low, pane_low = (
        int(item.get("RegionFlags") or 0) & _LOW_PRIORITY for item in (trace_item, pane_item)
    )
    return trace_low <= pane_low


def _spacing(item: pydicom.Dataset) -> Spacing | None:
    if any(item.get(f"PhysicalUnits{axis}Direction") != _CENTIMETRES for axis in "YX"):
        return None
    return plausible_spacing(*(10 * abs(item.get(f"PhysicalDelta{a}") or 0) for a in "YX"))
