"""Saving several scans and readings, and opening each on its own scan only."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_usseg as us
from napari_usseg.annotation.opening import UnknownScanError
from napari_usseg.annotation.source import Source

FORMAT_1 = Path(__file__).parents[1] / "io" / "format_1"


def noise(seed, shape=(5, 40, 60)):
    return np.random.default_rng(seed).integers(0, 255, shape, dtype=np.uint8)


def saved(path, scan):
    annotation = us.Annotation(scan)
    annotation.draw([[5, 5], [20, 5], [20, 25]])
    us.Exam([annotation]).save(path)
    return annotation


def test_an_exam_keeps_its_scans_observers_and_those_not_found(tmp_path, ring, beating):
    tifffile.imwrite(tmp_path / "Roe Jane.tif", beating.image)
    exam, cine, still = us.Exam(), us.read(tmp_path / "Roe Jane.tif"), noise(1, (128, 128))
    exam.add(cine, "first").import_outlines(beating.mask)
    exam.add(cine, "second").import_outline(ring, frame=3)
    exam.add(still).draw(us.Outline.pair((1, 2), (3, 4)))
    exam.readings[0].calibrate(0.5, 0.02)
    exam.settings["height_cm"] = 170
    exam.save(tmp_path / "a.usstudy")
    assert "Roe" not in (tmp_path / "a.usstudy").read_text()

    (tmp_path / "Roe Jane.tif").rename(tmp_path / "renamed.tif")
    partly = us.Exam.open(tmp_path / "a.usstudy")
    assert (len(partly.readings), len(partly.unopened)) == (2, 1)
    partly.save(tmp_path / "b.usstudy")
    back = us.Exam.open(tmp_path / "b.usstudy", [still])
    assert [each.observer for each in back.readings_of(beating.image)] == ["first", "second"]
    assert [each.outlines(1) for each in back.readings] == [r.outlines(1) for r in exam.readings]
    assert (back.readings[0].source.spacing, back.settings) == ((0.5, 0.5), {"height_cm": 170})


@pytest.mark.parametrize(
    "other_reader",
    [
        lambda cine: cine.astype(np.float32),
        lambda cine: np.stack([cine] * 3, axis=-1),
        lambda cine: np.stack([cine] * 3, axis=1),
        lambda cine: cine.transpose(1, 2, 0),
        lambda cine: cine.T,
    ],
    ids=["float", "colour", "channels before rows", "frames last", "x, y, frames"],
)
def test_a_study_opens_on_its_own_pixels_and_no_others(tmp_path, other_reader):
    def source(seed):
        pixels = other_reader(noise(seed))
        return Source(pixels, pixels.shape[:3], pixels)

    saved(tmp_path / "a.usstudy", noise(1))
    with pytest.raises(us.InputError, match="belongs to another scan"):
        us.Exam.open(tmp_path / "a.usstudy", [source(2), noise(2)], confirmed=True)
    (reading,) = us.Exam.open(tmp_path / "a.usstudy", [source(2), source(1)]).readings
    frame = reading.source.frames[3]
    np.testing.assert_array_equal(frame if frame.ndim == 2 else frame[..., 0], noise(1)[3])


def test_a_scan_saved_again_in_another_format_is_found_beside_the_study(tmp_path):
    saved(tmp_path / "a.usstudy", noise(1))
    for seed in (0, 1):
        us.write_mask(tmp_path / f"{seed}.nii.gz", noise(seed))
    assert us.Exam.open(tmp_path / "a.usstudy").readings[0].source.path.name == "1.nii.gz"


def test_format_1_is_matched_through_its_file(tmp_path):
    own, other = np.asarray(us.read(FORMAT_1 / "scan.tif").pixels) * 1.0, noise(5, (2, 24, 32))
    (reading,) = us.Exam.open(FORMAT_1 / "with_fingerprint.usstudy", [other, own]).readings
    assert reading.source.pixels is own
    assert (reading.frame, reading.source.spacing) == (1, (0.2, 0.3))
    assert (reading.lost_frames(1), reading.state.phases) == ([1], ((0, 1),))

    alone = shutil.copy(FORMAT_1 / "with_fingerprint.usstudy", tmp_path)
    tifffile.imwrite(tmp_path / "scan.tif", other)
    with pytest.raises(us.InputError, match="belongs to another scan"):
        us.Exam.open(alone, [us.read(tmp_path / "scan.tif")])


def test_a_study_that_names_no_scan_opens_only_when_confirmed():
    path, scan = FORMAT_1 / "without_fingerprint.usstudy", noise(5, (2, 24, 32))
    with pytest.raises(UnknownScanError, match="may be another patient's"):
        us.Exam.open(path, [scan])
    (reading,) = us.Exam.open(path, [scan], confirmed=True).readings
    assert reading[1, 0].outline.area() == 12 * 14  # it was saved clockwise
