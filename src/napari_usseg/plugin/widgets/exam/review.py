"""The review queue of a cohort's results."""

from functools import partial
from pathlib import Path

from napari.utils.notifications import show_warning

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.opening import OpenedStudy
from napari_usseg.base.errors import InputError
from napari_usseg.batch.analysis.plan import has_plan
from napari_usseg.batch.review import QueuedPatient, ReviewQueue
from napari_usseg.plugin.display.studies import show_study, with_earlier_work
from napari_usseg.plugin.widgets.controls import Chooser, row_of
from napari_usseg.plugin.widgets.panel import Panel


class ReviewBar:
    """A row that steps through the patients, least confident first.

    Leaving a patient who was corrected saves the exam, with its report and the cohort's tables.
    """

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state, self._opener = panel, panel.state, panel.add_runner()
        self.queue: ReviewQueue | None = None
        self._open: tuple[ReviewQueue, QueuedPatient, Exam] | None = None
        self._saved: object = None
        self.patient = Chooser(self._entries)
        self.patient.setToolTip("The cohort's patients, least confident first.")
        self.patient.activated.connect(self._on_chosen)
        hint = "Save this patient as reviewed, update the tables, and open the next one."
        self.accept = panel.button("Accept and next", hint, self._accept)
        self.row = panel.add("", row_of(self.patient, self.accept))
        self.row.hide()
        panel.connections.add(self._state.exam_left, self._leave)
        panel.connections.on_close(self._finish)

    def open(self, path: Path) -> bool:
        """Review a results folder, or one of its exams. Returns False for any other path."""
        held = (ReviewQueue(path), None) if has_plan(path) else ReviewQueue.holding(path)
        self.queue, patient = held or (None, None)
        self.row.setVisible(self.queue is not None)
        self.patient.refresh()
        if self.queue is None:
            return False
        patients = self.queue.patients
        waiting = (index for index, each in enumerate(patients) if not each.reviewed)
        self._go_to(next(waiting, 0) if patient is None else patients.index(patient))
        return True

    def _entries(self) -> list[tuple[str, int]]:
        entries = []
        for index, each in enumerate(patients := self.queue.patients if self.queue else []):
            how = "no result" if each.problem else f"confidence {each.confidence or 0:.0%}"
            text = (
                f"{index + 1}/{len(patients)}  {each.name} · {'reviewed' if each.reviewed else how}"
            )
            entries.append((text, index))
        return entries

    def _on_chosen(self) -> None:
        with self._panel.reporting():
            self._go_to(self.patient.value)

    def _go_to(self, index: int) -> None:
        assert self.queue is not None
        self._leave()
        self.patient.show_value(index)
        patient = self.queue.patients[index]
        steps = with_earlier_work(self.queue.opening_steps(patient))
        self._opener.start(steps, partial(self._show_soon, patient))

    def _show_soon(self, patient: QueuedPatient, opened: OpenedStudy) -> None:
        self._panel.when_ready_for(opened.first_source, partial(self._show, patient, opened))

    def _show(self, patient: QueuedPatient, opened: OpenedStudy) -> None:
        assert self.queue is not None
        missing = show_study(self._state, opened)
        self._open = self.queue, patient, self._state.exam
        self._saved = _revision(self._state.exam)
        (self._panel.warn if missing else self._panel.say)(" ".join(missing))

    def _accept(self) -> None:
        if self.queue is None or self._opener.busy:
            return
        if self._open is None:
            raise InputError("The exam in view is not from the queue. Choose a patient of it.")
        self._saved = None
        self._save()  # if that is refused, the patient stays in view with the reason
        if self.patient.value + 1 < len(self.queue.patients):
            self._go_to(self.patient.value + 1)

    def _save(self) -> None:
        if self._open is not None and self._saved != (now := _revision(self._open[2])):
            queue, patient, exam = self._open
            writer = self._panel.write(queue.save_steps(patient, exam), patient.exam_path)
            self._saved = now
            self._panel.connections.add(writer.succeeded, self.patient.refresh)

    def _leave(self) -> None:
        with self._panel.reporting():
            self._save()
        self._open = None

    def _finish(self) -> None:
        """The panel is closing, perhaps with napari, so there is no time for a worker."""
        if self._open is not None and self._saved != _revision(self._open[2]):
            queue, patient, exam = self._open
            try:
                queue.save(patient, exam)
            except InputError as error:
                show_warning(str(error))


def _revision(exam: Exam) -> object:
    """What differs after any change that the cohort's tables or the report would show."""
    readings = [(each, each.revision) for each in exam.readings]
    return readings, exam.summary, exam.patient, exam.scans
