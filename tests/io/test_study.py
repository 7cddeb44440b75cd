"""The study file, its migration, and the recognition of a scan by its pixels."""

import json
from pathlib import Path

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.base.timing import frame_time_of, times_of
from napari_usseg.base.types import PixelAspect
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.fingerprints import pixel_signature, same_pixels
from napari_usseg.io.study import StudyFile, read_study_file, write_study_file
from napari_usseg.speckle import phantoms

FORMAT_1 = Path(__file__).parent / "format_1"
SQUARE = np.array([[4.5, 6.5], [16.5, 6.5], [16.5, 20.5], [4.5, 20.5]])


def plain(study):
    records = {
        key: vars(each) | {"prompt": each.prompt and vars(each.prompt)}
        for key, each in study.records.items()
    }
    return vars(study) | {"records": records}


@pytest.fixture
def study():
    full = us.Record(
        SQUARE, Prompt("point", np.array([[10.1, 12.0]])), SQUARE[:2], [[10, 12], [11, 12]],
        [[0, 0]], np.float32(0.75), SQUARE[:, 0] > 10, True, True, "snake",
        np.array([[1.5, 2.5], [np.nan, np.nan]]),
    )  # fmt: skip
    records = {
        (1, 0): full,
        (np.uint8(2), np.int64(2)): us.Record(),
        (3, 0): us.Record(us.Outline.region(SQUARE, SQUARE / 4 + 8, SQUARE + 18)),
        (4, 0): us.Record(us.Outline.curve(SQUARE)),
        (5, 1): us.Record(us.Outline.pair(*SQUARE[:2])),
    }
    times = frame_time_of(np.array([0.0, 0.02, 0.1]))
    settings = {"snake": {"levels": 2}}
    return us.Study(
        (3, 40, 60), records, None, times, settings, "abc", "def", "2" * 2400,
        PixelAspect((1.0, 1.25)), "second reader",
    )  # fmt: skip


def test_a_study_reopens_to_the_same_state(tmp_path, study):
    us.save_study(tmp_path / "a.usstudy", study)
    back = us.load_study(tmp_path / "a.usstudy")
    np.testing.assert_equal(plain(back), plain(study))
    assert times_of(back.frame_time, 3).tolist() == [0.0, 0.02, 0.1]
    assert isinstance(back.aspect, PixelAspect)
    assert back.records[3, 0].outline.is_hole == (False, True, False)
    assert "NaN" not in (tmp_path / "a.usstudy").read_text()


def test_a_file_holds_several_readings(tmp_path, study):
    write_study_file(tmp_path / "a.usstudy", StudyFile([study, us.Study((5, 5))], {"cm": 170}))
    file = read_study_file(tmp_path / "a.usstudy")
    assert ([each.shape for each in file.readings], file.settings) == (
        [(3, 40, 60), (5, 5)],
        {"cm": 170},
    )
    assert us.load_study(tmp_path / "a.usstudy").observer == "second reader"


def test_format_1_opens_whole_and_saves_as_format_2(tmp_path):
    study = us.load_study(FORMAT_1 / "with_fingerprint.usstudy")
    old = json.loads((FORMAT_1 / "with_fingerprint.usstudy").read_text())
    assert old["version"] == 1
    for name in ("shape", "spacing", "frame_time", "settings", "prior", "scan"):
        np.testing.assert_equal(getattr(study, name), old[name])
    assert len(study.records) == len(old["records"]) == 3
    for stored in old["records"]:
        record = study.records[stored.pop("label"), stored.pop("frame")]
        for name, value in stored.items():
            ours = getattr(record, name)
            ours = vars(ours) if isinstance(ours, Prompt) else ours
            np.testing.assert_equal(ours.tolist() if isinstance(ours, np.ndarray) else ours, value)
    us.save_study(tmp_path / "new.usstudy", study)
    assert json.loads((tmp_path / "new.usstudy").read_text())["version"] == 2
    np.testing.assert_equal(plain(us.load_study(tmp_path / "new.usstudy")), plain(study))


def _outline(**outline):
    return lambda reading: reading["records"][0]["outline"].update(outline)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"format": "other"}, "not a study"),
        ({"readings": []}, "at least one reading"),
        (lambda reading: reading.update(shape=[1, 40, 60]), "no frame 2"),
        (lambda reading: reading.update(shape=[3, 10**6, 10**6]), "limit"),
        (lambda reading: reading.update(spacing=[0, 1]), "spacing"),
        (lambda reading: reading.update(frame_times=[0, 2, 1]), "increasing"),
        (lambda reading: reading.update(signature="12"), "signature"),
        (lambda reading: reading.update(records=[{}]), "damaged"),
        (_outline(kind="pair"), "number of vertices"),
        (_outline(paths=[]), "number of paths"),
        (_outline(kind="blob"), "kind of outline"),
    ],
)
def test_a_damaged_study_is_refused(tmp_path, study, change, message):
    path = tmp_path / "a.usstudy"
    us.save_study(path, study)
    content = json.loads(path.read_text())
    change(content["readings"][0]) if callable(change) else content.update(change)
    path.write_text(json.dumps(content))
    with pytest.raises(us.InputError, match=rf"a\.usstudy.*{message}"):
        us.load_study(path)


def _with_banner(image):
    """The same text and a dark, low-gain scan: most of the screen is alike between patients."""
    screen = np.zeros((300, 400), np.uint8)
    screen[:40] = np.random.default_rng(0).integers(0, 2, (40, 400)) * 255
    screen[100:228, 130:258] = image // 3
    return screen


@pytest.mark.parametrize(
    "other_reader",
    [
        lambda grey: grey / 255,
        lambda grey: grey.astype(np.uint16) * 257,
        lambda grey: grey.astype(np.int16) - 1024,
        lambda grey: np.dstack([grey] * 3),
        lambda grey: np.dstack([grey] * 3 + [np.full_like(grey, 255)]),
        lambda grey: np.rint(16 + grey * (219 / 255)),
    ],
    ids=["float", "16 bits", "offset", "RGB", "RGBA", "video range"],
)
def test_a_signature_tells_patients_apart_but_not_readers(other_reader):
    first, second = (_with_banner(phantoms.ventricle(128, seed=seed).image) for seed in (1, 2))
    signature = pixel_signature([first], 1)
    assert same_pixels(signature, pixel_signature([other_reader(first)], 1))
    for other in (second, first[:, ::-1], np.zeros_like(first)):
        assert not same_pixels(signature, pixel_signature([other_reader(other)], 1))


@pytest.mark.parametrize("gain", [0.08, 0.15])
def test_bright_text_does_not_make_dim_scans_look_alike(gain):
    screens = np.zeros((2, 300, 400), np.uint8)
    screens[:, :90] = np.random.default_rng(0).integers(0, 2, (90, 400)) * 255
    for seed, screen in enumerate(screens):
        screen[100:292, 100:292] = phantoms.ventricle(192, seed=seed).image * gain
    assert not same_pixels(*(pixel_signature([screen], 1) for screen in screens))


def test_a_study_opens_on_the_closer_of_two_scans_that_match(tmp_path):
    own = phantoms.ventricle(128, seed=1).image
    next_frame = own + np.random.default_rng(0).uniform(-0.7, 0.7, own.shape)
    assert same_pixels(*(pixel_signature([each], 1) for each in (own, next_frame)))
    exam = us.Exam()
    exam.add(own).draw([(10, 10), (10, 60), (60, 60)])
    exam.save(tmp_path / "a.usstudy")
    (reading,) = us.Exam.open(tmp_path / "a.usstudy", [next_frame, own]).readings
    np.testing.assert_array_equal(reading.source.pixels, own)


def test_a_long_cine_is_recognised_from_three_frames():
    class Counting(list):
        def __getitem__(self, index):
            self.append(index)
            return np.random.default_rng(index).random((32, 32))

    pixel_signature(frames := Counting(), 10_001)
    assert frames == [0, 5000, 10_000]
