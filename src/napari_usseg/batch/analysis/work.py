"""What a worker does with one patient: analyse the scans or open the exam, and write the rest."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.exports import export_steps
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.opening import FoundScans, scan_steps
from napari_usseg.annotation.report import report_steps
from napari_usseg.annotation.saving import writing_steps
from napari_usseg.annotation.summary import SAME_PATIENT
from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps, finish
from napari_usseg.batch.analysis.patients import (
    LABELS,
    AnalysisSettings,
    Patient,
    ScanOptions,
    check_frame_rate,
)
from napari_usseg.batch.analysis.rows import NOT_ANALYSED, STILL, patient_result
from napari_usseg.batch.arguments import frames_from_end
from napari_usseg.batch.priors import cached_prior
from napari_usseg.batch.runs.cohort import CaseReport
from napari_usseg.batch.runs.store import OutputFolder, Writer


def update_patient(
    patient: Patient,
    settings: AnalysisSettings,
    folder: OutputFolder,
    found: FoundScans | None = None,
) -> CaseReport:
    """Bring a patient's exam, report, labels and rows up to date. A saved exam stays as it is."""
    origin, saved = folder.origin(patient), folder.saved(patient)
    found = found or finish(patient_scan_steps(patient, folder.path))
    name, writers = patient.exam_name, dict[str, Writer]()
    kept: dict[str, str] = {}
    corrected: dict[str, str] = {}
    if saved and name in saved.intact | saved.edited:
        exam = _saved_exam(folder.path / name, found)
        (corrected if name in saved.edited else kept)[name] = saved.digests[name]
        origin.release = saved.origin.release
    else:
        exam = _analysed(patient, settings, found)
        writers[name] = partial(_write_new_exam, exam)
    writers[patient.report_name] = lambda path: finish(report_steps(exam, path, with_table=False))
    origin.extras = sorted({*origin.extras, *(saved.origin.extras if saved else ())})
    for reading in exam.scans if LABELS in origin.extras else ():
        labels_name = patient.labels_name(patient.shown(reading.source.path))
        if reading.records and labels_name in patient.output_names():
            writers[labels_name] = partial(_write_labels, reading)
    result = patient_result(exam, patient, found, is_reviewed=bool(corrected))
    remarks = folder.save(patient, origin, asdict(result), writers, kept, corrected)
    return CaseReport(reused=bool(kept or corrected), remarks=tuple(remarks))


def patient_scan_steps(patient: Patient, out: Path) -> Steps[FoundScans]:
    """Open a patient's scans, passing over the output folder `out`."""
    found = yield from scan_steps([patient.root / path for path in patient.paths])
    sources = [each for each in found.sources if each.path and not each.path.is_relative_to(out)]
    skipped = {file: why for file, why in found.skipped.items() if not file.is_relative_to(out)}
    if not sources:
        reasons = (why for file, why in skipped.items() if patient.shown(file) in patient.files)
        raise InputError(next(reasons, None) or next(iter(skipped.values()), "It has no scan."))
    return FoundScans(sources, skipped)


def _saved_exam(path: Path, found: FoundScans) -> Exam:
    try:
        return Exam.open(path, found.sources)
    except InputError as error:
        raise InputError(
            f"{error} Mend it, or delete it to have the scans analysed again."
        ) from None


def _analysed(patient: Patient, settings: AnalysisSettings, found: FoundScans) -> Exam:
    exam = Exam()
    exam.add_scans(found)
    for fact in ("height_cm", "weight_kg"):
        values = {getattr(options, fact) for options in patient.options.values()} - {None}
        if len(values) > 1:
            raise InputError(f"The prompts table gives it more than one {fact}.")
        exam.describe(**{fact: next(iter(values), None)})
    for reading in exam.scans:
        if patient.is_trusted:
            reading.settings[SAME_PATIENT] = True
        try:
            options = patient.options.get(patient.shown(reading.source.path), ScanOptions())
            _calibrate(reading, options, settings)
            _analyse_scan(reading, options, settings)
        except InputError as error:
            reading.settings[NOT_ANALYSED] = str(error)
    return exam


def _calibrate(reading: Annotation, options: ScanOptions, settings: AnalysisSettings) -> None:
    """Take the scale and frame rate from the table, else from the file, else from the options."""
    scan = reading.source.as_scan()
    has_scale = check_spacing(scan.spacing) or any(pane.spacing for pane in scan.panes)
    if options.spacing is not None:
        reading.calibrate(scan.checked_spacing(options.spacing), how="the prompts table")
    elif settings.mm_per_pixel and not has_scale:
        reading.calibrate(scan.checked_spacing(settings.mm_per_pixel), how="--mm-per-pixel")
    check_frame_rate(options.frame_rate)
    if rate := options.frame_rate or (None if scan.frame_time else settings.frame_rate):
        reading.calibrate(frame_time=1 / rate)


def _analyse_scan(reading: Annotation, options: ScanOptions, settings: AnalysisSettings) -> None:
    count = reading.source.frame_count
    if count == 1:
        raise InputError(STILL)
    if click := options.click or settings.click:
        reading.frame = reading.key(frame=options.frame or 0).frame
        reading.analyse("vessel", click, baseline=settings.baseline, release=settings.release)
    else:
        phases = options.phases or settings.phases
        prior = cached_prior(settings.prior, settings.prior_digest)
        reading.analyse("heart", prior=prior, phases=phases and frames_from_end(phases, count))
        reading.frame = next((ed for ed, _ in reading.results().phases), 0)


def _write_new_exam(exam: Exam, path: Path) -> None:
    # It replaces no work, and reading it back would double a long cine's memory.
    finish(writing_steps(path, exam.readings, exam.settings, verify=False))


def _write_labels(reading: Annotation, path: Path) -> None:
    finish(export_steps(reading, "masks", path))
