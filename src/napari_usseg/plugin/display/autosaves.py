"""The automatic saving of the exams that are open in one viewer."""

from collections.abc import Collection

from napari.utils.notifications import show_warning
from superqt import ensure_main_thread

from napari_usseg.annotation.autosave import Autosave
from napari_usseg.annotation.exam import Exam


class Autosaves:
    """An `Autosave` for each exam. A failure is shown as one of napari's warnings."""

    def __init__(self) -> None:
        self._by_exam: dict[Exam, Autosave] = {}

    def start(self, exam: Exam) -> None:
        """Bring back the exam's earlier work, and save each change from now on."""
        if exam not in self._by_exam:
            self._by_exam[exam] = autosave = Autosave(exam)
            autosave.failed.connect(_warn)

    def keep_only(self, exams: Collection[Exam]) -> None:
        """Stop saving every other exam, once its last change is written."""
        for exam in self._by_exam.keys() - exams:
            self._by_exam.pop(exam).close(wait=False)

    def take_notes(self, exam: Exam) -> list[str]:
        """A sentence on each piece of the exam's earlier work, since the last call."""
        return self._by_exam[exam].take_notes() if exam in self._by_exam else []


@ensure_main_thread
def _warn(message: str) -> None:
    show_warning(message)
