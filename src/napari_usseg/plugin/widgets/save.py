"""Save and reopen a study, and export its results."""

from functools import partial
from pathlib import Path

from napari.components import ViewerModel

from napari_usseg.io.study import STUDY_SUFFIX
from napari_usseg.plugin.outlines import saving
from napari_usseg.plugin.widgets.controls import row_of
from napari_usseg.plugin.widgets.panel import Panel

_STUDIES = {STUDY_SUFFIX: "Study"}
# By button: the kind of export, its files, and its tooltip.
_EXPORTS = {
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
        "The outlines on the scan, without the text around the sector.",
    ),
}


class SaveWidget(Panel):
    """Works on every structure and frame of the chosen image."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.image = self.add_image()
        hint = "Prompts, outlines, edits, keyframes, calibration and settings, without pixels."
        save = self.button("Save…", hint, self._ask_save)
        hint = "Carry on where a study was left. Its scan is open, or lies beside the file."
        self.add("Study", row_of(save, self.button("Open…", hint, self._ask_open)))
        exports = [
            self.button(name, hint, partial(self._ask_export, kind, files))
            for name, (kind, files, hint) in _EXPORTS.items()
        ]
        self.add("Export", row_of(*exports))

    def save(self, path: Path) -> None:
        """Write the study."""
        self.write(saving.saving_steps(self.state, path), path)

    def open(self, path: Path) -> None:
        """Reopen a study."""
        self.runner.start(saving.opening_steps(self.state, path), partial(self._opened, path))

    def export(self, kind: str, path: Path) -> None:
        """Write the "masks", "contours" or "overlay", in the format of the path's extension."""
        self.write(saving.export_steps(self.state, kind, path), path)

    def _opened(self, path: Path, opened: saving.Opened) -> None:
        opened.restore(self.state)
        if opened.study.prior and opened.prior is None:
            self.complain(f"Opened {path.name}, but its prior is not beside it; choose it again.")
        else:
            self.say(f"Opened {path.name}.")

    def _ask_save(self) -> None:
        saving.study_of(self.state)
        if path := self.ask_path("Save the study", _STUDIES, "study"):
            self.save(path)

    def _ask_open(self) -> None:
        if path := self.ask_path("Open a study", _STUDIES):
            self.open(path)

    def _ask_export(self, kind: str, files: dict[str, str]) -> None:
        saving.study_of(self.state)
        if path := self.ask_path(f"Export the {kind}", files, kind):
            self.export(kind, path)
