"""A patient's rows of the tables of `analyse`."""

from collections.abc import Iterator

from napari_usseg.annotation.exam import MODEL, Exam
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.opening import FoundScans
from napari_usseg.annotation.summary import counted_readings, main_results, summary_row
from napari_usseg.batch.analysis.patients import Patient
from napari_usseg.batch.analysis.summary import FINAL, PatientResult
from napari_usseg.io.tables import rounded
from napari_usseg.measure.tables import Row

STILL = "It is a still, not a cine."
NOT_ANALYSED = "not_analysed"
"""In a reading's settings: why the command could not analyse it."""


def patient_result(
    exam: Exam, patient: Patient, found: FoundScans, is_reviewed: bool
) -> PatientResult:
    """The rows of the exam, and one for each file that was not opened."""
    summary, scans, beats = exam.summary, [], []
    counted = counted_readings(exam.scans, exam.paired)
    for reading in exam.scans:
        row: Row = {"file": patient.shown(reading.source.path), "used": reading in counted}
        if not (reading.kind or reading.records):
            scans.append(
                row | {"problem": reading.settings.get(NOT_ANALYSED, "It has no outline.")}
            )
            continue
        results, made = main_results(reading), reading.provenance()
        row |= {"analysis": results.kind, "view": results.view}
        scale = {name: made[name] for name in ("row_mm", "col_mm", "frame_time_s")}
        scans.append(row | results.summary | scale | {"confidence": results.confidence})
        if any(not frame["lost"] for frame in results.frames):
            beats += [{"file": row["file"], "view": results.view} | each for each in results.beats]
    if not any(reading.kind or reading.records for reading in exam.scans):
        reasons = [row["problem"] for row in scans if row["problem"] != STILL]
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
