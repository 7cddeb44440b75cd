import base64
import csv
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import napari_usseg as us
from napari_usseg.annotation.exports import export_steps
from napari_usseg.annotation.report import report_steps
from napari_usseg.base.steps import finish


class Page(HTMLParser):
    """A report's tags, pictures and text, with " | " between pieces of text."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f"{data} | "


@pytest.fixture
def report(tmp_path):
    def write(exam):
        us.write_report(exam, tmp_path / "report.html")
        with (tmp_path / "report.csv").open(encoding="utf-8") as table:
            (row,) = csv.DictReader(table)
        return Page(tmp_path / "report.html"), row

    return write


def test_the_page_holds_the_numbers_and_how_they_came_about(exam, widen, report):
    reading = exam.scans[0]
    es = reading.results().phases[0][1]
    widen(reading, es)
    reading.leave_out(2)
    reading.calibrate(0.5, how="a drawn line of 50 mm")
    reading.add_caliper([(100, 150), (130, 190)], 3)
    exam.describe(height_cm=180, weight_kg=80)
    page, row = report(exam)
    summary, beat = exam.summary, reading.results().beats[0]
    assert f"EF | {summary['ef_pct']:.1f} |" in page.text
    assert f"EDV index | {summary['edv_ml'] / 2:.1f} |  ml/m²" in page.text
    assert f"| {beat['edv_ml']:.1f} | {beat['esv_ml']:.1f} |" in page.text
    assert re.search(r"2 \| \d+ to \d+ \| This beat was left out by hand", page.text)
    assert "2 (left out) |" in page.text
    assert "Length (mm) | 1 | 3 | 25.00" in page.text
    assert f"Edited frames | {es} |" in page.text
    assert "source: a drawn line of 50 mm" in page.text and "source: the file" in page.text
    assert us.heart_prior().terms in page.text
    assert float(row["ef_pct"]) == pytest.approx(summary["ef_pct"], rel=1e-5)
    assert page.tags.count("svg") == 4 and len(page.links) == 5
    for link in page.links:
        picture = Image.open(
            io.BytesIO(base64.b64decode(link.removeprefix("data:image/jpeg;base64,")))
        )
        assert np.ptp(np.asarray(picture), axis=2).max() > 100  # an outline, in colour


def test_it_names_the_patient_only_as_typed_and_text_stays_text(exam, report):
    page, row = report(exam)
    assert not re.search("Roe|Jane|7654321|dcm", page.text + str(row))
    typed = '=1+1 <script>alert("Zoë")</script>'
    exam.describe(patient=typed)
    exam.scans[0].observer = "<b>A & B"
    exam.scans[0].set_structure(2, name="<i>wall")
    page, row = report(exam)
    assert all(text in page.text for text in (typed, "<b>A & B", "<i>wall"))
    assert not {"script", "b", "i"} & set(page.tags)
    assert row["patient"] == f"'{typed}"


def test_the_steps_report_the_exam_as_it_was(exam, widen, tmp_path):
    us.write_report(exam, tmp_path / "before.html")
    steps = report_steps(exam, tmp_path / "after.html")
    widen(exam.scans[0], exam.scans[0].results().phases[0][1])
    finish(steps)
    assert (tmp_path / "after.html").read_bytes() == (tmp_path / "before.html").read_bytes()


def test_a_reason_stands_in_place_of_numbers(echoes, report):
    exam = us.Exam()
    exam.add(echoes[0][7:11])
    problem = exam.analyse()["problem"]
    page, row = report(exam)
    assert problem in page.text and "EF |" not in page.text
    assert (row["ef_pct"], row["problem"]) == ("", problem)


def test_a_still_structure_is_reported_with_its_size(report):
    exam = us.Exam()
    reading = exam.add(us.Scan(np.full((64, 64), 90, np.uint8), spacing=(0.5, 0.5)))
    reading.draw([(10, 10), (10, 50), (30, 50), (30, 10)])
    reading.draw([(40, 10), (40, 20), (50, 20), (50, 10)], label=2)
    page, _ = report(exam)
    assert "area (mm²) | 200.0" in page.text and "area (mm²) | 25.0" in page.text


def test_a_structure_keeps_its_own_colour_in_the_report_and_the_overlay(report, tmp_path):
    exam = us.Exam()
    reading = exam.add(us.Scan(np.full((64, 64), 90, np.uint8)))
    reading.draw([(10, 10), (10, 50), (30, 50), (30, 10)])
    reading.set_structure(colour="#f01020")
    (link,) = report(exam)[0].links
    assert "color:#f01020" in (tmp_path / "report.html").read_text("utf-8")
    finish(export_steps(reading, "overlay", tmp_path / "a.png"))
    for file in (io.BytesIO(base64.b64decode(link.partition(",")[2])), tmp_path / "a.png"):
        errors = np.abs(np.asarray(Image.open(file), int) - (0xF0, 0x10, 0x20)).max(axis=2)
        assert np.sum(errors < 30) > 150


def test_what_cannot_be_written_is_refused(exam, tmp_path):
    with pytest.raises(us.InputError, match=r"ends in \.html"):
        us.write_report(exam, tmp_path / "report.csv")
    with pytest.raises(us.InputError, match="nothing to report"):
        us.write_report(us.Exam(), tmp_path / "report.html")
    assert not list(tmp_path.iterdir())
