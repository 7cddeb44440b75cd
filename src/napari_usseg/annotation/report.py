"""An exam's report: one HTML page, and beside it one row of CSV."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.report_sections import ScanSection, problem_note, value_grid
from napari_usseg.annotation.summary import counted_readings
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import PathLike
from napari_usseg.io.pages import Content, element, facts, write_page
from napari_usseg.io.tables import rounded, write_table
from napari_usseg.measure.tables import Row

_SUFFIXES = (".html", ".htm")


def write_report(exam: Exam, path: PathLike) -> None:
    """Write the exam as one self-contained HTML page, and its row as a CSV of the same name.

    The page names the patient only as `exam.patient` does. It holds no file name and nothing from
    a file's header but the scale and the frame time, and text in the pictures is blacked out.

    Parameters
    ----------
    exam : Exam
        The chosen reading of each scan is reported.
    path : str or path
        It ends in `.html`.
    """
    finish(report_steps(exam, path))


def report_steps(exam: Exam, path: PathLike, *, with_table: bool = True) -> Steps[None]:
    """`write_report` of the exam as it is now, as steps that any thread may run."""
    target = Path(path)
    if target.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write {target.name}: a report's name ends in .html.")
    if not (scans := exam.scans):
        raise InputError("There is nothing to report. Open a scan and analyse it.")
    for reading in scans:
        reading.about_to_read.emit()
    patient, summary = exam.patient, exam.summary
    counted = counted_readings(scans, exam.paired)
    sections = [ScanSection.of(each, n, each in counted) for n, each in enumerate(scans, start=1)]

    def steps() -> Steps[None]:
        contents = list(_overview(patient, summary, sections))
        shown = [each for each in sections if each.measured or each.calipers]
        for done, section in enumerate(sorted(shown, key=lambda each: not each.is_counted)):
            yield Step("Drawing the report", done / len(shown))
            contents.append(element("section", *section.contents()))
        if others := len(sections) - len(shown):
            contents.append(element("p", f"Scans without an outline: {others}.", class_="note"))
        write_page(target, "Ultrasound report", contents)
        if with_table:
            write_table(target.with_suffix(".csv"), [{"patient": patient} | rounded(summary)])

    return steps()


def _overview(patient: str, summary: Row, sections: list[ScanSection]) -> Iterator[Content]:
    made_by = f"napari-usseg {version('napari-usseg')}. For research, not diagnosis."
    yield element("p", f"{made_by} Frames count from 0.", class_="note")
    numbers = " and ".join(str(each.number) for each in sections if each.is_counted)
    method = numbers and f"{summary['method']}, from scan {numbers}"
    not_biplane = None if summary["problem"] else summary.get("biplane_problem")
    reasons = {
        "Why not biplane": not_biplane,
        "Why no atrial volume": summary.get("atrial_problem"),
    }
    yield facts("", {"Patient": patient, "Method": method, **reasons})
    yield problem_note(summary["problem"])
    yield value_grid(summary)
