"""The Save tab: the exam as one file, and exports of the scan in view."""

from functools import partial
from pathlib import Path

from napari_usseg.annotation.exports import ExportKind, export_steps
from napari_usseg.annotation.model import Annotation
from napari_usseg.base.errors import InputError
from napari_usseg.io.study import STUDY_SUFFIX
from napari_usseg.plugin.widgets.controls import row_of
from napari_usseg.plugin.widgets.panel import Panel, text_label

# By button: the kind of export, its files, and its tooltip.
_EXPORTS: dict[str, tuple[ExportKind, dict[str, str], str]] = {
    "Masks…": (
        "masks",
        {".nii.gz": "NIfTI", ".tif": "TIFF", ".png": "PNG", ".mha": "MetaImage", ".nrrd": "NRRD"},
        "The labels of every frame, placed so that they overlay the scan in other tools.",
    ),
    "Contours…": (
        "contours",
        {".csv": "Table", ".zip": "ImageJ ROI set"},
        "The vertices of every outline, as a table or as ImageJ ROIs.",
    ),
    "Overlay…": (
        "overlay",
        {".png": "Picture of this frame", ".jpg": "JPEG of this frame", ".mp4": "Movie"},
        "The outlines with their surroundings, and without the scanner's text.",
    ),
}


class SaveTab:
    """Every change is saved by itself; these files are for other people and other tools."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state = panel, panel.state
        hint = "Every reading of every scan in one file, with its edits and without pixels."
        save = panel.button("Save…", hint, self._ask_save)
        hint = "Take the scan in view out of the exam. Opening it again brings back its outlines."
        self.close = panel.button("Close this scan", hint, self._close)
        panel.add("Exam", row_of(save, self.close))
        exports = [
            panel.button(name, hint, partial(self._ask_export, kind, files))
            for name, (kind, files, hint) in _EXPORTS.items()
        ]
        panel.add("Export", row_of(*exports))
        panel.add(
            "", text_label("Every change is also kept on this computer, and returns with its scan.")
        )

    def save(self, path: Path) -> None:
        """Write the exam."""
        self._panel.write(self._state.exam.save_steps(path, self._state.reading), path)

    def export(self, kind: ExportKind, path: Path) -> None:
        """Write the "masks", "contours" or "overlay", in the format of the path's extension."""
        self._panel.write(export_steps(self._outlined(), kind, path), path)

    def _outlined(self) -> Annotation:
        workspace = self._state.workspace
        workspace.results.collect_paint()
        if not workspace.annotation.records:
            raise InputError(f"{workspace.view.layer.name} has no outlines yet.")
        return workspace.annotation

    def _close(self) -> None:
        self._state.close_scan(self._state.workspace.annotation)

    def _ask_save(self) -> None:
        if not self._state.exam.readings:
            raise InputError("Open a scan first.")
        if path := self._panel.ask_path("Save the exam", {STUDY_SUFFIX: "Exam"}, "exam"):
            self.save(path)

    def _ask_export(self, kind: ExportKind, files: dict[str, str]) -> None:
        self._outlined()
        if path := self._panel.ask_path(f"Export the {kind}", files, kind):
            self.export(kind, path)
