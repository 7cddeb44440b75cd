"""Step through the patients of an `analyse` run, and carry corrections back into its tables."""

from dataclasses import dataclass
from pathlib import Path

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.opening import OpenedStudy, opening_steps
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import PathLike
from napari_usseg.batch.analysis.plan import has_plan, read_plan
from napari_usseg.batch.analysis.summary import PatientResult, publish_patients
from napari_usseg.batch.analysis.work import patient_scan_steps, update_patient
from napari_usseg.batch.arguments import absolute
from napari_usseg.batch.runs.cohort import CaseReport


@dataclass(eq=False)
class QueuedPatient:
    """One exam of a run. Saving it updates `confidence`, `problem` and `reviewed`."""

    name: str
    exam_path: Path
    confidence: float = 0.0
    problem: str | None = None
    reviewed: bool = False


class ReviewQueue:
    """The exams in an output folder of `napari-usseg analyse`.

    Parameters
    ----------
    folder : str or path

    Attributes
    ----------
    patients : list of QueuedPatient
        Those still to review first, and among them the least confident first. The order stays.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = absolute(Path(folder))
        self._settings, planned = read_plan(self.folder)
        self._planned = {each.name: each for each in planned if not each.problem}
        self._store = self._settings.folder(self.folder)
        self.patients = [
            QueuedPatient(name, self.folder / each.exam_name)
            for name, each in self._planned.items()
        ]
        for patient in self.patients:
            self._refresh(patient)
        self.patients.sort(key=lambda each: (each.reviewed, each.confidence))

    @classmethod
    def holding(cls, exam_path: PathLike) -> tuple["ReviewQueue", QueuedPatient] | None:
        """The queue that an exam's file belongs to, with its patient; None if there is none."""
        path = absolute(Path(exam_path))
        for queue in map(cls, filter(has_plan, path.parents)):
            for patient in queue.patients:
                if patient.exam_path == path:
                    return queue, patient
        return None

    def open(self, patient: QueuedPatient) -> Exam:
        """A patient's exam, on its scans."""
        return Exam.restored(finish(self.opening_steps(patient)))

    def opening_steps(self, patient: QueuedPatient) -> Steps[OpenedStudy]:
        """The file reads of `open`, as steps that any thread may run."""
        found = yield from patient_scan_steps(self._planned[patient.name], self.folder)
        return (yield from opening_steps(patient.exam_path, found.sources))

    def save(self, patient: QueuedPatient, exam: Exam) -> None:
        """Save the exam as reviewed, and bring its report and the run's tables up to date."""
        finish(self.save_steps(patient, exam))

    def save_steps(self, patient: QueuedPatient, exam: Exam) -> Steps[None]:
        """`save` of the exam as it is now, as steps that any thread may run."""
        planned = self._planned[patient.name]
        paths = [each.source.path for each in exam.readings]
        if not paths or not all(path and planned.holds(path) for path in paths):
            raise InputError(f"This exam holds other scans than those of {patient.name}.")
        exam.settings["reviewed"] = True
        saving = exam.save_steps(patient.exam_path)

        def steps() -> Steps[None]:
            yield from saving
            yield Step("Updating the tables", 0.5)
            try:
                self._update_tables(patient)
            except (InputError, OSError) as error:
                raise InputError(
                    f"The exam is saved, but the tables wait for the next run. {error}"
                ) from None

        return steps()

    def _update_tables(self, patient: QueuedPatient) -> None:
        with self._store.locked():
            settings, planned = read_plan(self.folder)  # a run may have added patients
            store, own = settings.folder(self.folder), self._planned[patient.name]
            if own not in planned or store.saved(own) is None:
                raise InputError("Its scans or the run's settings have changed.")
            update_patient(own, settings, store)
            reports = {each.name: CaseReport(each.problem) for each in planned}
            publish_patients(planned, reports, store, remark=lambda _: None)
        self._refresh(patient)

    def _refresh(self, patient: QueuedPatient) -> None:
        summary = PatientResult(**self._store.result(self._planned[patient.name])).summary
        patient.confidence, patient.problem = summary["confidence"], summary["problem"]
        patient.reviewed = summary["reviewed"]
