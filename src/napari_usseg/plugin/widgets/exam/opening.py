"""Open a patient's scans, a saved exam, or a cohort's results."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

from qtpy.QtWidgets import QFileDialog

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.opening import FoundScans, OpenedStudy, UnknownScanError, scan_steps
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps
from napari_usseg.io.study import STUDY_SUFFIX
from napari_usseg.plugin.display.studies import show_study, study_steps, with_earlier_work
from napari_usseg.plugin.widgets.exam.review import ReviewBar
from napari_usseg.plugin.widgets.panel import Panel


class Opener:
    """Opens files as the current exam. The panel places its two buttons."""

    def __init__(self, panel: Panel, review: ReviewBar) -> None:
        self._panel, self._state, self._review = panel, panel.state, review
        self._runner = panel.add_runner()
        self.files = panel.button("Open…", "Open a patient's scans, or a saved exam.", self._ask)
        hint = "Open a patient's folder, or the results of `napari-usseg analyse` for review."
        self.folder = panel.button("Folder…", hint, self._ask_folder)

    def open(self, paths: Sequence[Path], confirmed: bool = False) -> None:
        """Open files or a folder. A study that does not identify its scan must be `confirmed`."""
        studies = [path for path in paths if path.suffix.lower() == STUDY_SUFFIX]
        if studies and len(paths) > 1:
            raise InputError("Open one saved exam at a time, without other files.")
        if len(paths) == 1 and self._review.open(paths[0]):
            return
        if studies:
            steps = _catching(study_steps(self._state, studies[0], confirmed))
            self._runner.start(steps, partial(self._show_study, studies[0]))
        else:
            self._runner.start(with_earlier_work(scan_steps(list(paths))), self._show_scans)

    def _show_scans(self, found: FoundScans) -> None:
        exam = Exam()
        exam.add_scans(found)
        first = max(exam.scans, key=lambda each: each.source.frame_count > 1)
        self._panel.when_ready_for(first.source, partial(self._show_exam, exam, first))

    def _show_exam(self, exam: Exam, first: Annotation) -> None:
        self._state.choices.label = 1
        self._state.show_reading(first, exam)
        sources = [each.source for each in exam.scans]
        if exam.skipped:
            (path, reason), more = next(iter(exam.skipped.items())), len(exam.skipped) - 1
            self._panel.warn(
                f"{path.name} was left out{f', and {more} more' * bool(more)}. {reason}"
            )
        elif any(a.is_filed_apart(b) for a, b in combinations(sources, 2)):
            self._panel.warn(
                "These scans lie in several folders, and are taken as one patient's. "
                "For a cohort, run napari-usseg analyse."
            )

    def _show_study(self, path: Path, opened: OpenedStudy | UnknownScanError) -> None:
        if isinstance(opened, UnknownScanError):
            confirm = partial(self.open, [path], confirmed=True)
            self._panel.ask(str(opened), {"It belongs to this scan": confirm})
        else:
            self._panel.when_ready_for(opened.first_source, partial(self._show_found, path, opened))

    def _show_found(self, path: Path, opened: OpenedStudy) -> None:
        missing = show_study(self._state, opened)
        tell = self._panel.warn if missing else self._panel.say
        tell(" ".join([f"Opened {path.name}.", *missing]))

    def _ask(self) -> None:
        if files := QFileDialog.getOpenFileNames(self._panel, "Open a patient's scans")[0]:
            self.open([Path(each) for each in files])

    def _ask_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._panel, "Open a patient's folder"):
            self.open([Path(folder)])


def _catching(steps: Steps[OpenedStudy]) -> Steps[OpenedStudy | UnknownScanError]:
    try:
        return (yield from steps)
    except UnknownScanError as error:
        return error
