"""No edit is lost."""

import subprocess
import sys

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.annotation import autosave as autosave_module
from napari_usseg.annotation import background_writes, saving
from napari_usseg.annotation.autosave import Autosave, autosave_folder
from napari_usseg.speckle.phantoms import ArteryCine

TRIANGLE = np.array([[5.0, 5], [20, 5], [20, 25]])

EDIT_FOR_EVER = """
import itertools, sys, time
import numpy as np
import napari_usseg as us
from napari_usseg.annotation.autosave import Autosave

exam = us.Exam.from_files(sys.argv[1])
autosave = Autosave(exam)
for step in itertools.count():
    exam.scans[0].add_caliper([(0, 0), (1, step)])
    if step == 3:  # nothing asks for the write
        while not list(autosave.folder.glob("[!.]*.usstudy")):
            time.sleep(0.01)
    if step == 20:
        autosave.flush()
    if step == 40:
        print("saved", flush=True)
    time.sleep(0.001)
"""

EDIT_AND_QUIT = """
import sys
import napari_usseg as us
from napari_usseg.annotation import autosave

autosave._MANY_RECORDS = 0  # so that the write is still waiting when Python ends
exam = us.Exam.from_files(sys.argv[1])
saver = autosave.Autosave(exam)
for frame in range(2):
    exam.scans[0].draw([(5, 5), (20, 5), (20, 25)], frame=frame)
"""


def opened(seed=0):
    """An exam of one noisy scan with its autosave."""
    exam = us.Exam()
    autosave = Autosave(exam)
    exam.add(np.random.default_rng(seed).integers(0, 255, (3, 40, 60), dtype=np.uint8))
    return exam.scans[0], autosave


def test_edits_come_back_after_the_process_is_killed(tmp_path, write_dicom, echoes):
    path = write_dicom(tmp_path / "a.dcm", echoes[0][:2])
    with subprocess.Popen([sys.executable, "-c", EDIT_FOR_EVER, path], stdout=subprocess.PIPE) as p:
        line = p.stdout.readline()
        p.kill()
    assert line.strip() == b"saved"
    exam = us.Exam.from_files(path)
    Autosave(exam).close()
    columns = [each.points[1, 1] for each in exam.scans[0].calipers]
    assert len(columns) > 20
    assert columns == list(range(len(columns)))


def test_a_write_that_is_waiting_when_python_ends_is_made(tmp_path, write_dicom, echoes):
    path = write_dicom(tmp_path / "a.dcm", echoes[0][:2])
    subprocess.run([sys.executable, "-c", EDIT_AND_QUIT, path], check=True)
    exam = us.Exam.from_files(path)
    Autosave(exam).close()
    assert [each.area() for each in exam.scans[0].outlines(1).values()] == [150, 150]


def test_reopening_a_scan_waits_for_its_last_write(monkeypatch):
    monkeypatch.setattr(autosave_module, "_MANY_RECORDS", 0)
    monkeypatch.setattr(autosave_module, "_DELAY", 20)
    reading, autosave = opened()
    reading.draw(TRIANGLE)
    reading.draw(TRIANGLE + 3, frame=1)
    autosave.close(wait=False)
    assert background_writes.is_writing()
    back, autosave = opened()
    autosave.close()
    assert back.outlines(1) == reading.outlines(1)


@pytest.mark.parametrize("error", [OSError("Disk full"), MemoryError("Too large")])
def test_a_failed_write_is_reported_and_made_on_closing(monkeypatch, error):
    def fail(*args, **kwargs):
        raise error

    (reading, autosave), messages = opened(), []
    autosave.failed.connect(messages.append)
    with monkeypatch.context() as patch:
        patch.setattr(saving, "write_study_file", fail)
        reading.draw(TRIANGLE)
        autosave.flush()
    autosave.close()
    assert messages == [f"Your work was not saved automatically. {error}"]
    assert opened()[0].outlines(1) == reading.outlines(1)


def test_the_whole_exam_comes_back_but_no_name_is_written(exam, heart, widen, patient, data_folder):
    autosave = Autosave(exam)
    exam.describe(patient="Jane Roe", height_cm=170, weight_kg=60)
    exam.pair(*exam.scans[::-1])
    widen(exam.copy_reading(heart, "second reader"), heart.results().phases[0][1])
    autosave.close()
    assert autosave.folder.is_relative_to(data_folder)
    files = list(autosave.folder.iterdir())
    assert len(files) == 2
    assert not any(
        word in f"{file.name}{file.read_text()}" for file in files for word in ("Roe", "ID7")
    )

    back = us.Exam.from_files(patient[0])
    assert len(Autosave(back).notes) == 2
    assert (back.summary, back.patient) == (exam.summary, "")
    assert back.summary["method"] == "biplane"
    assert {each.observer for each in back.readings} == {"", "second reader", "model"}
    assert (back.scans[0].observer, back.scans[0].can_undo) == ("second reader", False)


def test_only_the_same_scan_gets_the_work_and_an_undo_is_saved_too():
    reading, autosave = opened()
    autosave.flush()
    assert not autosave_folder().exists()
    reading.draw(TRIANGLE)
    reading.draw(TRIANGLE, frame=2)
    reading.undo()
    autosave.close()
    assert not opened(seed=1)[0].records
    assert opened()[0].outlines(1) == reading.outlines(1) != {}


def test_opening_a_scan_leaves_its_file_alone():
    reading, autosave = opened()
    reading.draw(TRIANGLE)
    autosave.close()
    (file,) = autosave.folder.iterdir()
    written = file.stat().st_mtime_ns
    opened()[1].close()
    assert file.stat().st_mtime_ns == written


def test_opening_an_older_study_loses_no_later_edit(tmp_path):
    reading, autosave = opened()
    reading.draw(TRIANGLE)
    autosave.exam.save(tmp_path / "a.usstudy")
    reading.draw(TRIANGLE + 3)
    autosave.close()
    for _ in range(2):
        exam = us.Exam.open(tmp_path / "a.usstudy", [reading.source])
        Autosave(exam).close()
        older, later = exam.readings
        assert (exam.scans, later.observer) == ([older], "autosaved")
        assert later.outlines(1) == reading.outlines(1) != older.outlines(1)


def test_two_windows_on_one_scan_overwrite_nothing():
    (first, one), (second, other) = opened(), opened()
    first.draw(TRIANGLE)
    one.close()
    second.draw(TRIANGLE + 3)
    other.close()
    outlines = [each.outlines(1) for each in opened()[1].exam.readings]
    assert outlines == [second.outlines(1), first.outlines(1)]


def test_two_windows_that_take_turns_keep_one_copy_of_each_others_work():
    windows = opened(), opened()
    for frame in range(3):
        for shift, (reading, autosave) in enumerate(windows):
            reading.draw(TRIANGLE + shift, frame=frame)
            autosave.flush()
    outlines = [each.outlines(1) for each in windows[1][1].exam.readings]
    assert outlines == [windows[1][0].outlines(1), windows[0][0].outlines(1)]


def test_a_damaged_file_is_kept_and_named():
    reading, autosave = opened()
    reading.draw(TRIANGLE)
    autosave.close()
    (file,) = autosave.folder.iterdir()
    file.write_text("{")
    reading, autosave = opened()
    reading.draw(TRIANGLE)
    autosave.close()
    (kept,) = autosave.folder.glob("*.unreadable")
    assert kept.read_text() == "{"
    assert kept.name in autosave.notes[0]


def test_a_folder_that_cannot_be_written_is_reported_and_the_edit_stands(data_folder):
    data_folder.write_text("a file")
    reading, autosave = opened()
    messages = []
    autosave.failed.connect(messages.append)
    reading.draw(TRIANGLE)
    autosave.close()
    assert "not saved automatically" in messages[0]
    assert reading[1, 0].outline.area() == pytest.approx(150)


def reopened(*scans):
    exam = us.Exam()
    for scan in scans:
        exam.add(scan)
    return exam, Autosave(exam)


def test_a_mended_header_counts_and_so_does_a_scale_set_by_hand():
    pixels = opened()[0].source.pixels
    exam, autosave = reopened(us.Scan(pixels, spacing=(1.0, 1.0), frame_time=0.1))
    exam.scans[0].add_caliper([(0, 0), (0, 10)])
    autosave.close()
    exam, autosave = reopened(us.Scan(pixels, spacing=(0.3, 0.3), frame_time=0.02))
    (reading,) = exam.scans
    assert reading.caliper_rows()[0]["length_mm"] == pytest.approx(3)
    assert (reading.source.frame_time, reading.provenance()["scale_source"]) == (0.02, "the file")
    reading.calibrate(0.5, 0.04)
    autosave.close()
    (reading,) = reopened(us.Scan(pixels, spacing=(0.3, 0.3), frame_time=0.02))[0].scans
    assert (reading.source.spacing, reading.source.frame_time) == ((0.5, 0.5), 0.04)


def test_opening_an_older_study_loses_no_later_scale_or_height(tmp_path):
    reading, autosave = opened()
    reading.draw(TRIANGLE)
    autosave.exam.save(tmp_path / "a.usstudy")
    reading.calibrate(0.5)
    autosave.exam.describe(height_cm=170)
    autosave.close()
    exam = us.Exam.open(tmp_path / "a.usstudy", [reading.source.pixels])
    Autosave(exam).close()
    assert [each.source.spacing for each in exam.readings] == [None, (0.5, 0.5)]
    assert exam.height_cm == 170


def test_scans_opened_together_keep_their_own_patients_height():
    scans, heights = [], [150, 190, None]
    for seed, height in enumerate(heights):
        reading, autosave = opened(seed)
        reading.draw(TRIANGLE)
        autosave.exam.describe(height_cm=height)
        autosave.close()
        scans.append(reading.source)
    for together, height in ((scans, None), (scans[1:], 190)):
        exam, autosave = reopened(*together)
        autosave.close()
        assert exam.height_cm == height
        assert [opened(seed)[1].exam.height_cm for seed in range(3)] == heights
    exam, autosave = reopened(*scans)
    exam.describe(height_cm=175)
    autosave.close()
    assert [opened(seed)[1].exam.height_cm for seed in range(3)] == [175] * 3


@pytest.mark.parametrize("kind", ["heart", "vessel"])
def test_an_edit_whose_refit_never_came_has_reached_the_other_frames(heart, kind):
    reading = heart
    if kind == "vessel":
        reading = us.Annotation(np.array(list(ArteryCine(20))))
        reading.analyse("vessel", (96, 128))
    autosave, before = Autosave(us.Exam([reading])), reading[1, 10].contour
    start = reading[1, 9].contour[len(before) // 4]
    (_refit,) = reading.drag_jobs(reading.key(1, 9), start, np.add(start, (-5, 5)))
    autosave.close()

    reopened = us.Exam([us.Annotation(reading.source)])
    Autosave(reopened).close()
    assert reopened.scans[0].results().problem == reading.results().problem
    assert np.abs(reading[1, 10].contour - before).max() > 1
    np.testing.assert_allclose(reopened.scans[0][1, 10].contour, reading[1, 10].contour, atol=0.01)
