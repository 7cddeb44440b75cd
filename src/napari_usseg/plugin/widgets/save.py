"""Save and reopen a study, and export its results."""

from functools import partial
from pathlib import Path

from napari.components import ViewerModel

from napari_usseg.annotation.exam import OpenedStudy, UnknownScanError
from napari_usseg.annotation.exports import ExportKind, export_steps
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps
from napari_usseg.io.study import STUDY_SUFFIX
from napari_usseg.plugin.display.studies import StudyOpener
from napari_usseg.plugin.display.workspace import Workspace
from napari_usseg.plugin.widgets.controls import row_of
from napari_usseg.plugin.widgets.panel import Panel

_STUDIES = {STUDY_SUFFIX: "Study"}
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
        hint = "The study does not identify its scan. Open it on the image chosen above."
        self.confirm = self.add("", self.button("It belongs to this image", hint, self._confirm))
        self.confirm.hide()
        self._unconfirmed: Path | None = None

    def save(self, path: Path) -> None:
        """Write the study."""
        workspace = self._outlined_workspace()
        self.write(workspace.exam.save_steps(path, first=workspace.annotation), path)

    def open(self, path: Path, confirmed: bool = False) -> None:
        """Reopen a study. One that does not identify its scan must be `confirmed` by the user."""
        opener = StudyOpener(self.state, path, confirmed)
        self._unconfirmed = None
        self.confirm.hide()

        def steps() -> Steps[OpenedStudy | UnknownScanError]:
            try:
                return (yield from opener.steps)
            except UnknownScanError as error:
                return error

        def show(opened: OpenedStudy | UnknownScanError) -> None:
            if isinstance(opened, UnknownScanError):
                self._unconfirmed = path
                self.confirm.show()
                self.warn(str(opened))
            else:
                missing = opener.show(opened)
                (self.warn if missing else self.say)(" ".join([f"Opened {path.name}.", *missing]))

        self.runner.start(steps(), show)

    def export(self, kind: ExportKind, path: Path) -> None:
        """Write the "masks", "contours" or "overlay", in the format of the path's extension."""
        self.write(export_steps(self._outlined_workspace().annotation, kind, path), path)

    def _outlined_workspace(self) -> Workspace:
        workspace = self.state.workspace
        workspace.collect_paint()
        if not workspace.annotation.records:
            raise InputError(f"{workspace.view.layer.name} has no outlines yet.")
        return workspace

    def _confirm(self) -> None:
        if self._unconfirmed is not None:
            self.open(self._unconfirmed, confirmed=True)

    def _ask_save(self) -> None:
        self._outlined_workspace()
        if path := self.ask_path("Save the study", _STUDIES, "study"):
            self.save(path)

    def _ask_open(self) -> None:
        if path := self.ask_path("Open a study", _STUDIES):
            self.open(path)

    def _ask_export(self, kind: ExportKind, files: dict[str, str]) -> None:
        self._outlined_workspace()
        if path := self.ask_path(f"Export the {kind}", files, kind):
            self.export(kind, path)
