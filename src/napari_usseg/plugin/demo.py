"""Open napari on the sample with Segment docked; without a display, write an overlay picture.

Run it as `python -m napari_usseg.plugin.demo [picture.png]`.
"""

import os
import sys
from pathlib import Path

import napari_usseg as us

CAVITY = (100, 174)
"""A point in the left ventricle on the sample's first frame."""


def has_display() -> bool:
    """Whether a window can open. macOS and Windows always have a screen."""
    on_linux = sys.platform.startswith("linux")
    return not on_linux or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def open_window() -> None:
    """Show the sample, ready for a click."""
    import napari

    from napari_usseg.annotation.model import BUILT_IN

    viewer = napari.Viewer()
    viewer.open_sample("napari-usseg", "echo")
    viewer.dims.set_current_step(0, 0)
    _, segment = viewer.window.add_plugin_dock_widget("napari-usseg", "Segment")
    segment.prior.choose(BUILT_IN)
    napari.run()


def write_picture(path: Path) -> None:
    """Outline the sample's ventricle from one click, and draw the result."""
    from pydicom import examples

    from napari_usseg.io.overlays import write_overlay

    scan = us.read(examples.get_path("ybr_color"))
    result = us.segment(scan.data[0], point=CAVITY, prior=us.ventricle_prior())
    write_overlay(path, scan, {0: {1: result.contour}}, frame=0)
    print(f"Wrote the sample with its outline to {path.resolve()}")


def main(arguments: list[str]) -> None:
    """Write the picture if one is named or there is no display, and else open the window."""
    if arguments or not has_display():
        write_picture(Path(arguments[0] if arguments else "overlay.png"))
    else:
        open_window()


if __name__ == "__main__":
    main(sys.argv[1:])
