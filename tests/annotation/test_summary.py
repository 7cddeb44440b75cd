"""Opening a patient's files, pairing two views, and the exam's one row."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import napari_usseg as us
from napari_usseg.speckle import phantoms


def with_headers(exam, echoes, write_dicom, folder, **tags):
    """The exam's analyses on files of which the second has other header values."""
    write_dicom(folder / "a.dcm", echoes[0])
    write_dicom(folder / "b.dcm", echoes[1], **tags)
    other = us.Exam.from_files(folder)
    for reading, analysed in zip(other.scans, exam.scans, strict=True):
        reading.adopt(analysed.records, analysed.state)
    other.scans[1].set_view("2CH")
    return other


def test_a_folder_gives_its_scans_and_names_what_was_skipped(tmp_path, write_dicom, echoes):
    write_dicom(tmp_path / "series" / "IM0001", echoes[0][:3])
    shutil.copy(tmp_path / "series" / "IM0001", tmp_path / "series" / "IM0002")
    (tmp_path / "notes.txt").write_text("x")
    (tmp_path / "broken.dcm").write_bytes(b"x" * 200)
    Image.fromarray(echoes[0][0]).save(tmp_path / "still_mask.png")
    (tmp_path / "frames").mkdir()
    for index in range(9):
        Image.fromarray(echoes[1][index]).save(tmp_path / "frames" / f"f{index}.png")
    exam = us.Exam.from_files(tmp_path)
    found = {each.source.name: each.source.frame_count for each in exam.scans}
    assert found == {"frames": 9, "IM0001": 3}
    skipped = {path.name: reason for path, reason in exam.skipped.items()}
    assert set(skipped) == {"notes.txt", "broken.dcm", "still_mask.png", "IM0002"}
    assert "same pixels as IM0001" in skipped["IM0002"]
    assert exam.summary["problem"] == "No scan has been analysed yet."


def test_one_view_is_said_to_be_single_plane_and_the_columns_never_change(exam):
    row = exam.summary
    assert (row["method"], row["problem"]) == ("single plane 4CH", None)
    assert "two-chamber" in row["biplane_problem"]
    assert row["ef_pct"] == exam.pairing[0].results().summary["ef_pct"]
    exam.describe(height_cm=180, weight_kg=80)
    assert exam.summary["edv_ml_per_m2"] == pytest.approx(row["edv_ml"] / 2.0)
    assert list(exam.summary) == list(row) == list(us.Exam().summary)
    with pytest.raises(us.InputError, match="height"):
        exam.describe(height_cm=1.8)
    assert exam.height_cm == 180


def test_biplane_uses_every_beat_and_its_pairing_is_saved(exam, patient, tmp_path, widen):
    first, second = exam.scans
    exam.pair(second, first)
    row = exam.summary
    assert (row["method"], row["beats_used"]) == ("biplane", 4)
    single = [each.results().summary["edv_ml"] for each in exam.scans]
    assert row["edv_ml"] == pytest.approx(np.sqrt(np.prod(single)), rel=0.02)
    widen(first, first.results().phases[1][1])
    assert exam.summary["ef_pct"] < row["ef_pct"] - 0.3
    exam.save(tmp_path / "a.usstudy")
    back = us.Exam.open(tmp_path / "a.usstudy", map(us.read, patient[0].iterdir()))
    assert [each.source.name for each in back.pairing] == ["Roe b", "Roe a"]
    assert back.summary == exam.summary
    assert "Roe" not in (tmp_path / "a.usstudy").read_text()


def test_biplane_from_four_stills_of_different_scales(tmp_path):
    exam, masks, spacings = us.Exam(), [], []
    for seed, size, contraction in ((1, 128, 0), (1, 192, 1), (2, 128, 0), (2, 128, 1)):
        still = phantoms.ventricle(size, seed, contraction=contraction)
        exam.add(us.Scan(still.image, spacing=still.spacing)).import_outline(still.mask)
        masks.append(still.mask)
        spacings.append(still.spacing)
    exam.pair(exam.scans[:2], exam.scans[2:])
    edv, esv = (us.lv_volume(*masks[phase::2], spacings[phase::2]) for phase in (0, 1))
    row = exam.summary
    assert row["method"] == "biplane"
    assert (row["edv_ml"], row["esv_ml"]) == pytest.approx((edv, esv), rel=0.02)
    exam.save(tmp_path / "a.usstudy")
    assert us.Exam.open(tmp_path / "a.usstudy", [r.source for r in exam.scans]).summary == row
    with pytest.raises(us.InputError, match="one cine, or the two stills"):
        exam.pair(*exam.scans[::2])


def test_biplane_refuses_one_cine_twice(exam, heart):
    copy = exam.copy_reading(heart, "second reader")
    copy.set_view("2CH")
    with pytest.raises(us.InputError, match="both views"):
        exam.pair(heart, copy)
    exam.remove(exam.scans[1])
    assert exam.summary["method"] == "single plane 2CH"


@pytest.mark.parametrize(
    ("tags", "method", "cause"),
    [
        ({"PatientName": "ROE^JANE^^", "PatientID": ""}, "biplane", None),
        ({"PatientID": "ID1"}, None, "patients"),
        ({"PatientName": "Doe^John"}, None, "patients"),
        ({"StudyInstanceUID": "1.2.4"}, "single plane 4CH", "studies"),
    ],
)
def test_biplane_refuses_two_patients(exam, echoes, write_dicom, tmp_path, tags, method, cause):
    other = with_headers(exam, echoes, write_dicom, tmp_path, **tags)
    assert other.summary["method"] == method
    assert (other.summary["ef_pct"] is None) == (method is None) == bool(other.summary["problem"])
    assert exam.is_other_patient(other.scans[1].source) == (cause == "patients")
    if cause:
        with pytest.raises(us.InputError, match=f"different {cause}"):
            other.pair(*other.scans)


def filed_as(exam, *paths):
    """The exam's scans in turn as 4CH and 2CH, as if they were files without a header."""
    other = us.Exam()
    for index, path in enumerate(paths):
        analysed = exam.scans[index % 2]
        pixels = np.asarray(analysed.source.pixels)
        scan = us.Scan(pixels if index < 2 else 255 - pixels, spacing=(1, 1), path=Path(path))
        other.add(scan).adopt(analysed.records, analysed.state)
        other.scans[-1].set_view(("4CH", "2CH")[index % 2])
    return other


@pytest.mark.parametrize(
    ("paths", "method", "is_other"),
    [
        (("d/patient01_4CH.nii", "d/patient03_2CH.nii"), None, True),
        (("case1/a.avi", "case2/a.avi"), None, True),
        (("Roe/a.avi", "Doe/b.avi"), None, True),
        (("d/Roe_4CH.avi", "d/Doe_2CH.avi"), None, False),
        (("1/a.avi", "2/b.avi"), "biplane", True),
        (("case1/p2_4CH.avi", "case1/p2_2CH.avi"), "biplane", False),
        (("case1/p2_4CH.avi", "case1/2CH.avi"), "biplane", False),
        (("Roe/4CH/a.avi", "Roe/2CH/b.avi"), "biplane", False),
    ],
)
def test_without_headers_the_paths_tell_patients_apart(exam, paths, method, is_other):
    both = filed_as(exam, *paths)
    assert both.summary["method"] == method
    assert filed_as(exam, paths[0]).is_other_patient(both.scans[1].source) == is_other


def test_views_that_lie_together_are_paired_first(exam):
    for folders in ("aab", "abb"):
        four, two = filed_as(exam, *(f"{name}/{i}.avi" for i, name in enumerate(folders))).pairing
        assert four.source.path.parent == two.source.path.parent


def test_two_folders_with_both_views_give_no_ef_until_two_are_paired(exam):
    both = filed_as(exam, "Roe/a.avi", "Roe/b.avi", "Doe/a.avi", "Doe/b.avi")
    assert (both.summary["ef_pct"], "Several folders" in both.summary["problem"]) == (None, True)
    both.pair(*both.scans[:2])
    assert both.summary["method"] == "biplane"


def test_both_views_are_the_same_observers(exam, widen):
    exam.pair(*exam.scans)
    automatic = exam.summary["ef_pct"]
    for reading in (own := exam.scans):
        widen(reading, reading.results().phases[0][1])
    corrected = exam.summary["ef_pct"]
    exam.choose_observer(exam.readings_of(own[0])[1])
    assert exam.summary["ef_pct"] == automatic > corrected
    exam.choose_observer(own[1])
    assert exam.scans == own


def test_a_calibration_reaches_every_reading_of_its_scan_and_can_be_reset(exam, heart):
    volume = heart.results().summary["edv_ml"]
    copy = exam.copy_reading(heart, "second reader")
    copy.calibrate(2.04)
    assert heart.results().summary["edv_ml"] == pytest.approx(8 * volume)
    assert [each.provenance()["scale_source"] for each in exam.scans] == ["set by hand", "the file"]
    heart.reset_calibration()
    assert copy.results().summary["edv_ml"] == volume


def test_calipers_measure_in_millimetres_and_are_undone():
    reading = us.Annotation(us.Scan(np.eye(50), spacing=(2.0, 1.0)))
    reading.add_caliper([(0, 0), (2, 3)])
    reading.add_caliper([(0, 10), (0, 0), (5, 10)])
    length, angle = reading.caliper_rows()
    assert (length["length_mm"], angle["angle_deg"]) == pytest.approx((5, 45))
    reading.move_caliper(0, [(0, 0), (4, 6)])
    reading.remove_caliper(1)
    assert reading.caliper_rows() == [{"frame": 0, "length_mm": 10}]
    reading.undo()
    reading.undo()
    assert reading.caliper_rows() == [length, angle]
    with pytest.raises(us.InputError, match="different points"):
        reading.add_caliper([(1, 1), (1, 1)])
