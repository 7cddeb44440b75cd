"""Open napari on a real cine in the Exam panel; without a display, write an overlay picture.

Run it as `python -m napari_usseg.plugin.demo [picture.png]`.
"""

import os
import sys
from pathlib import Path

import napari_usseg as us


def has_display() -> bool:
    """Whether a window can open. macOS and Windows always have a screen."""
    on_linux = sys.platform.startswith("linux")
    return not on_linux or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def sample_path() -> Path:
    """A real apical cine: the one of `pydicom-data` if that is installed, or else pydicom's own."""
    from pydicom import examples
    from pydicom.data import get_testdata_file

    whole = get_testdata_file("color3d_jpeg_baseline.dcm", download=False)
    return Path(str(whole or examples.get_path("ybr_color")))


def open_window() -> None:
    """Show the sample in the Exam panel, ready for Analyse."""
    import napari

    viewer = napari.Viewer()
    viewer.window.add_plugin_dock_widget("napari-usseg", "Exam")[1].open(sample_path())
    napari.run()


def write_picture(path: Path) -> None:
    """Outline the heart on the sample's first frame, and draw the result."""
    from napari_usseg.io.overlays import write_overlay

    scan = us.read(sample_path())
    reading = us.Annotation(scan)
    reading.segment(prior=us.heart_prior())
    write_overlay(path, scan, reading.snapshot().outlines(), frame=0)
    print(f"Wrote the sample with its outlines to {path.resolve()}")


def main(arguments: list[str]) -> None:
    """Write the picture if one is named or there is no display, and else open the window."""
    if arguments or not has_display():
        write_picture(Path(arguments[0] if arguments else "overlay.png"))
    else:
        open_window()


if __name__ == "__main__":
    main(sys.argv[1:])
