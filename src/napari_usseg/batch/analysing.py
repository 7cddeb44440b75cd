"""What a worker does with one patient: analyse the scans or open the exam, and write the rest."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from napari_usseg.annotation.exam import MODEL, Exam
from napari_usseg.annotation.exports import export_steps
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.opening import FoundScans, scan_steps
from napari_usseg.annotation.report import report_steps
from napari_usseg.annotation.summary import counted_readings, main_results, summary_row
from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps, finish
from napari_usseg.batch.cases import frames_from_end
from napari_usseg.batch.cohort import CaseReport
from napari_usseg.batch.patient_tables import FINAL, PatientResult
from napari_usseg.batch.patients import (
    LABELS,
    AnalysisSettings,
    Patient,
    ScanOptions,
    check_frame_rate,
)
from napari_usseg.batch.priors import worker_prior
from napari_usseg.batch.store import OutputFolder, Writer
from napari_usseg.io.tables import rounded
from napari_usseg.measure.tables import Row

_STILL = "It is a still, not a cine."
_NOT_ANALYSED = "not_analysed"  # in a reading's settings: why the command could not analyse it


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
        origin["release"] = saved.release
    else:
        exam = _analysed(patient, settings, found)
        writers[name] = exam.save
    writers[patient.report_name] = lambda path: finish(report_steps(exam, path, with_table=False))
    origin["extras"] = sorted({*folder.extras, *(saved.extras if saved else ())})
    for reading in exam.scans if LABELS in origin["extras"] else ():
        labels_name = patient.labels_name(_file_of(reading, patient))
        if reading.records and labels_name in patient.output_names():
            writers[labels_name] = partial(_write_labels, reading)
    result = _result(exam, patient, found, is_reviewed=bool(corrected))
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
        try:
            options = patient.options.get(_file_of(reading, patient), ScanOptions())
            _calibrate(reading, options, settings)
            _analyse_scan(reading, options, settings)
        except InputError as error:
            reading.settings[_NOT_ANALYSED] = str(error)
    return exam


def _calibrate(reading: Annotation, options: ScanOptions, settings: AnalysisSettings) -> None:
    """The table's values replace the file's own, and the options' stand in for missing ones."""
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
        raise InputError(_STILL)
    if click := options.click or settings.click:
        reading.frame = reading.key(frame=options.frame or 0).frame
        reading.analyse("vessel", click, baseline=settings.baseline, release=settings.release)
    else:
        phases = options.phases or settings.phases
        prior = worker_prior(settings.prior, settings.prior_digest)
        reading.analyse("heart", prior=prior, phases=phases and frames_from_end(phases, count))
        reading.frame = next((ed for ed, _ in reading.results().phases), 0)


def _write_labels(reading: Annotation, path: Path) -> None:
    finish(export_steps(reading, "masks", path))


def _file_of(reading: Annotation, patient: Patient) -> str:
    path = reading.source.path
    return patient.shown(path) if path and path.is_relative_to(patient.root) else ""


def _result(exam: Exam, patient: Patient, found: FoundScans, is_reviewed: bool) -> PatientResult:
    summary, scans, beats = exam.summary, [], []
    counted = counted_readings(exam.scans, exam.paired)
    for reading in exam.scans:
        row: Row = {"file": _file_of(reading, patient), "used": reading in counted}
        if not (reading.kind or reading.records):
            scans.append(
                row | {"problem": reading.settings.get(_NOT_ANALYSED, "It has no outline.")}
            )
            continue
        results, made = main_results(reading), reading.provenance()
        row |= {"analysis": results.kind, "view": results.view}
        scale = {name: made[name] for name in ("row_mm", "col_mm", "frame_time_s")}
        scans.append(row | results.summary | scale | {"confidence": results.confidence})
        if any(not frame["lost"] for frame in results.frames):
            beats += [{"file": row["file"], "view": results.view} | each for each in results.beats]
    if not any(reading.kind or reading.records for reading in exam.scans):
        reasons = [row["problem"] for row in scans if row["problem"] != _STILL]
        summary["problem"] = next(iter(reasons), summary["problem"])
    for file, reason in found.skipped.items():
        scans.append({"file": patient.shown(file), "used": False, "problem": reason})
    unread = [file for file in map(patient.shown, found.skipped) if file in patient.files]
    observers = [{"observer": FINAL} | summary, *_observer_rows(exam)]
    scans, beats, observers = (list(map(rounded, rows)) for rows in (scans, beats, observers))
    own = rounded(summary | {"reviewed": is_reviewed})
    return PatientResult(own, scans, beats, observers, unread)


def _observer_rows(exam: Exam) -> Iterator[Row]:
    """The exam as each observer read it. The model's reading fills in for a missing one."""
    by_scan = [{_observer_of(each): each for each in exam.readings_of(scan)} for scan in exam.scans]
    for observer in dict.fromkeys(name for readings in by_scan for name in readings if name):
        own = [r for readings in by_scan if (r := readings.get(observer) or readings.get(MODEL))]
        row = summary_row(own, None, exam.height_cm, exam.weight_kg)
        if observer != FINAL:
            yield {"observer": observer} | row


def _observer_of(reading: Annotation) -> str:
    is_automatic = reading.state.model and not reading.corrections()
    return reading.observer or (MODEL if is_automatic else "")
