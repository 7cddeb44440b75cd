"""`analyse`, its review queue, and `compare`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydicom.data import get_testdata_file
from typer.testing import CliRunner

import napari_usseg as us
from napari_usseg.batch.analysis import work
from napari_usseg.batch.analysis.finding import find_patients
from napari_usseg.batch.cli import app
from napari_usseg.batch.review import ReviewQueue

COMMAND = "analyse scans --phases 0 -1 --mm-per-pixel 1.02 --out out"


@pytest.fixture(scope="module")
def systole():
    """A real contraction, from end-diastole to end-systole."""
    scan = us.read(get_testdata_file("color3d_jpeg_baseline.dcm"))
    frames = [scan.frame(index)[..., 1].reshape(240, 2, 320, 2) for index in range(20, 31)]
    return np.mean(frames, axis=(2, 4)).astype(np.uint8)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, systole):
    folder = tmp_path_factory.mktemp("run")
    noise = np.random.default_rng(0).integers(0, 255, (4, 96, 96))
    scans = {"Roe/echo": systole, "Roe/still": systole[0], "Doe/echo": systole[::2]}
    scans |= {"loose": systole[:, :, ::-1], "noise/echo": noise}
    for name, pixels in scans.items():
        (path := folder / "scans" / f"{name}.tif").parent.mkdir(parents=True, exist_ok=True)
        us.write_mask(path, pixels)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result = CliRunner().invoke(app, [*COMMAND.split(), "--workers", "1"])
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def moved(finished, tmp_path, monkeypatch):
    """Work in a copy of a finished run, in which nothing may be analysed again."""
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))
    monkeypatch.setattr(work, "_analysed", None)


def table(name="patients", folder="out"):
    return pd.read_csv(f"{folder}/{name}.csv").set_index("patient")


def enlarge_systole(exam):
    reading = exam.scans[0]
    es = reading.results().phases[0][1]
    contour = reading[1, es].contour
    side = contour[np.argmax(contour[:, 1] - np.abs(contour[:, 0] - contour[:, 0].mean()))]
    reading.drag(side, side + np.array([0, 6]), 1, es)
    return exam.summary["ef_pct"]


def test_each_patient_has_a_row_with_an_ef_or_a_problem(moved, systole):
    rows, expected = table(), us.analyse_heart(systole, 1.02, phases=(0, 10)).summary
    assert rows.index.tolist() == ["Doe", "loose", "noise", "Roe"]
    assert (rows.ef_pct.isna() == rows.problem.notna()).all()
    assert "apical view" in rows.problem["noise"]
    for column in ("ef_pct", "edv_ml"):
        assert rows[column]["Roe"] == pytest.approx(expected[column], abs=0.1)
    assert table("beats").ef_pct["Roe"] == rows.ef_pct["Roe"]
    assert "a still" in table("scans").set_index("file").problem["Roe/still.tif"]
    page = Path("out/reports/Roe.html").read_text("utf-8")
    assert f"{rows.ef_pct['Roe']:.1f}" in page and "source: --mm-per-pixel" in page
    assert ">Roe" not in page and "echo.tif" not in page


def test_a_rerun_restores_what_is_missing_and_adds_labels(moved, run, snapshot):
    before = snapshot()
    for name in ("reports/Roe.html", "patients.csv"):
        Path("out", name).unlink()
    run(COMMAND)
    assert snapshot() == before
    run(f"{COMMAND} --save-labels")
    run(COMMAND)
    queue, patient = ReviewQueue.holding("out/exams/Roe.usstudy")
    labels = us.read("out/labels/Roe/echo.nii.gz").pixels
    np.testing.assert_array_equal(labels[4], queue.open(patient).scans[0].labels(4))
    assert set(np.unique(labels)) == {0, 1, 2, 3}
    assert "other settings (--phases)" in run(COMMAND.replace("-1", "3"), 2)


def test_a_correction_in_the_queue_reaches_the_tables_and_the_report(moved, run, snapshot):
    before, queue = table(), ReviewQueue("out")
    assert [each.name for each in queue.patients] == before.confidence.sort_values(
        kind="stable"
    ).index.tolist()
    patient = next(each for each in queue.patients if each.name == "Roe")
    ef = enlarge_systole(exam := queue.open(patient))
    with pytest.raises(us.InputError, match="other scans"):
        queue.save(next(each for each in queue.patients if each is not patient), exam)
    queue.save(patient, exam)
    after = table()
    assert after.ef_pct["Roe"] == pytest.approx(ef, abs=1e-3) and ef < before.ef_pct["Roe"] - 2
    assert patient.reviewed and after.reviewed.tolist() == [False, False, False, True]
    assert f"{ef:.1f}" in Path("out/reports/Roe.html").read_text("utf-8")
    assert ReviewQueue("out").patients[-1].name == "Roe"
    saved = snapshot()
    for options in ("", "--overwrite"):
        run(f"{COMMAND} {options}")
        assert snapshot() == saved

    run("compare out --out agreement.html")
    bias = pd.read_csv("agreement.csv").set_index("measurement").bias["ef_pct"]
    assert bias == pytest.approx((ef - before.ef_pct["Roe"]) / 3, abs=1e-3)


def test_an_exam_that_was_saved_elsewhere_is_followed_and_never_lost(moved, run, monkeypatch):
    path = Path("out/exams/Roe.usstudy")
    ef = enlarge_systole(exam := us.Exam.open(path, [us.read("scans/Roe/echo.tif")]))
    exam.save(path)
    saved = path.read_bytes()
    run(COMMAND)
    assert table().ef_pct["Roe"] == pytest.approx(ef, abs=1e-3) and path.read_bytes() == saved
    path.write_bytes(saved[:100])
    assert "delete it" in run(COMMAND, 1) and path.read_bytes() == saved[:100]
    path.write_bytes(saved)
    Path("scans/Roe/still.tif").unlink()
    assert "(Roe)" in run(COMMAND, 2)
    folder = Path.cwd()
    monkeypatch.undo()
    monkeypatch.chdir(folder)
    run(f"{COMMAND} --overwrite")
    assert Path("out/replaced/exams/Roe.usstudy").read_bytes() == saved


def test_vessels_take_their_click_and_scale_from_a_table(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    beyond = (
        np.abs(np.mgrid[-48:48, -48:48][0])
        - (15 - np.cos(np.arange(48) * np.pi / 7))[:, None, None]
    )
    echo = 10 + 35 * (1 + np.tanh(beyond)) + 110 * np.exp(-((beyond / 2 - 1) ** 2))
    cine = (echo * np.random.default_rng(0).uniform(0.8, 1.2, echo.shape)).astype(np.uint8)
    for name in ("a/frames", "broken", "empty"):
        Path("in", name).mkdir(parents=True)
    for index, frame in enumerate(cine):
        Image.fromarray(frame).save(f"in/a/frames/{index}.png")
    Path("in/broken/x.dcm").write_text("no scan")
    Path("clicks.csv").write_text("file,x,y,mm_per_pixel\na/frames,48,48,0.1\n")
    run("analyse in --prompts clicks.csv --frame-rate 14 --save-labels --out in/out", 1)
    rows = table(folder="in/out")
    expected = us.analyse_vessel(cine, (48, 48), 0.1, 1 / 14).summary
    assert rows.mean_diameter_mm["a"] == pytest.approx(expected["mean_diameter_mm"], rel=1e-4)
    assert rows.heart_rate_bpm["a"] == pytest.approx(60, abs=2)
    assert "x.dcm" in rows.problem["broken"] and "no scan" in rows.problem["empty"]
    assert "Diameter (mm)" in Path("in/out/reports/a.html").read_text("utf-8")
    assert us.read("in/out/labels/a/frames.nii.gz").shape == cine.shape
    assert "1 were kept" in run("analyse in --prompts clicks.csv --frame-rate 14 --out in/out", 1)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("a/x.dcm a/deep/y.dcm b/x.dcm", {"a": 2, "b": 1}),
        ("IM1.dcm IM2.dcm IM2_gt.nii", {"IM1": 1, "IM2": 1}),
        ("p1_4CH.nii p1_2CH.nii p2_A4C.avi p3_A2C.avi", {"p1": 2, "p2": 1, "p3": 1}),
        ("4ch.dcm 2ch.dcm", {"in": 2}),
        ("a.dcm a.avi b.dcm b_2CH.dcm", {"a.avi": 1, "a.dcm": 1, "b.dcm": 1, "b_2CH.dcm": 1}),
        ("a/x.dcm a.dcm labels/a.nii", {"a": 1, "a.dcm": 1}),
        ("site/patient1/4ch.dcm site/patient2/2ch.dcm", {"site": None}),
        ("p1/P1010001.avi p1/P1010002.avi", {"p1": 2}),
        (" ".join(f"frame{n}.png" for n in range(8)), {"in": 8}),
        (" ".join(f"case{n}.png" for n in range(8)), {f"case{n}": 1 for n in range(8)}),
    ],
)
def test_scans_share_a_patient_only_where_their_paths_say_so(tmp_path, files, expected):
    for file in files.split():
        (path := tmp_path / "in" / file).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    patients, _ = find_patients([tmp_path / "in"], tmp_path / "out")
    assert {each.name: None if each.problem else len(each.files) for each in patients} == expected
    (only,) = find_patients([tmp_path / "in"], tmp_path / "out", as_one=True)[0]
    assert only.name == "in" and not only.problem


def test_two_names_in_one_folder_give_no_ef_unless_it_is_trusted(
    tmp_path, monkeypatch, run, systole
):
    monkeypatch.chdir(tmp_path)
    Path("scans/monday").mkdir(parents=True)
    us.write_mask("scans/monday/smith.tif", systole)
    us.write_mask("scans/monday/jones.tif", systole[::2])
    run(COMMAND)
    assert table().ef_pct.isna().all() and "--trust-folders" in table().problem["monday"]
    assert table("scans").ef_pct.count() == 2 and not table("scans").used.any()
    run(f"{COMMAND} --trust-folders --overwrite")
    queue = ReviewQueue("out")
    assert queue.open(queue.patients[0]).summary["ef_pct"] == pytest.approx(
        table().ef_pct.item(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("analyse nowhere --out new", "does not exist"),
        ("analyse scans --out scans", "output folder"),
        ("analyse scans --frame-rate 0 --out new", "frame rate"),
        ("analyse scans --baseline 0 60 --out new", "for vessels"),
        ("analyse scans --prior ventricle --out new", "trained with images"),
        ("compare out --observers model ann --out new.html", "it has final, model"),
        ("compare out/patients.csv out --out out/patients.html", "would replace"),
        ("compare out/scans.csv out --out new.html", "second row for Roe"),
    ],
)
def test_bad_options_are_refused_before_any_work(moved, run, line, cause):
    assert cause in run(line, 2)
    assert not list(Path().glob("new*"))


def test_compare_matches_patients_by_name_in_any_table(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    Path("ann.csv").write_text("patient,ef_pct,age\na,50,1\nb,60,2\nc,70,3\nd,40,4\ne,,5\n")
    Path("bo.csv").write_text("Patient;EF pct;age\nc;75,0;3\na;51;1\nb;63;2\ne;9;5\n")
    assert "1 are only in ann" in run("compare ann.csv bo.csv --out agreement.html")
    (row,) = pd.read_csv("agreement.csv").to_dict("records")
    assert (row["n"], row["bias"], row["sd"], row["limit_high"]) == (3, 3, 2, 6.92)
    assert "bo minus ann" in Path("agreement.html").read_text("utf-8")
    assert "exists" in run("compare ann.csv bo.csv --out agreement.html", 2)
