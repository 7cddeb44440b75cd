import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image
from pydicom.data import get_testdata_file

import napari_usseg as us
from napari_usseg.batch import outlining
from napari_usseg.io.contours import read_contours
from napari_usseg.io.masks import write_mask
from napari_usseg.speckle.phantoms import beating_ventricle

SEGMENT = "segment images --prompts cases.csv -o out"


def results(folder="out"):
    return pd.read_csv(f"{folder}/results.csv")


def snapshot(folder="out"):
    files = (path for path in Path(folder).rglob("*") if ".napari-usseg" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files if path.is_file()}


@pytest.fixture
def segmented(monkeypatch):
    """The prompts with which `segment` was called."""
    calls = []
    monkeypatch.setattr(
        outlining,
        "segment",
        lambda image, **given: calls.append(given) or us.segment(image, **given),
    )
    return calls


def test_the_command_gives_what_the_function_does(cohort, run, phantoms):
    run(SEGMENT)
    box = cohort.iloc[3][["box_top", "box_left", "box_bottom", "box_right"]].to_numpy(float)
    expected = us.segment(phantoms[3].image, box=box, spacing=0.9)
    np.testing.assert_array_equal(Image.open("out/masks/echo3.png"), expected.mask)
    np.testing.assert_array_equal(read_contours("out/outlines/echo3.csv")[0][1], expected.contour)
    row = results().iloc[3]
    assert (row.file, row.prompt) == ("echo3.png", "box")
    assert row.area_mm2 == pytest.approx(expected.mask.sum() * 0.81, rel=0.02)
    assert row.confidence == pytest.approx(expected.confidence, rel=1e-5)


def test_the_sheet_is_self_contained_and_least_confident_first(cohort, run, monkeypatch):
    def unsure(image, box, **given):
        return us.Segmentation(**vars(us.segment(image, box=box)) | {"confidence": box[0, 1] % 1})

    monkeypatch.setattr(outlining, "segment", unsure)
    run(SEGMENT)
    page = Path("out/review.html").read_text(encoding="utf-8")
    table = results().set_index("file")
    assert table.confidence.nunique() > 2
    assert table.confidence[re.findall("<h2>(.*?)</h2>", page)].is_monotonic_increasing
    assert re.findall('(?:src|href)="(.{10})', page) == ["data:image"] * 6


def test_bad_files_are_listed_and_the_rest_is_done(cohort, run):
    Path("images/echo1.png").write_bytes(Path("images/echo1.png").read_bytes()[:900])
    Path("images/gone.png").symlink_to("nowhere")
    cohort.loc[2, ["box_top", "box_bottom"]] = 500, 600
    cohort.drop(index=4).to_csv("cases.csv", index=False)
    output = run(SEGMENT, status=1)
    errors = results().set_index("name").error.dropna()
    assert list(errors.index) == ["echo1", "echo2", "echo4", "gone"]
    assert "outside" in errors.echo2
    assert "no row" in errors.echo4
    assert "Failed: echo1.png" in output
    assert len(list(Path("out/masks").iterdir())) == 3


def test_names_stay_text(cohort, run):
    name = "=1+1&amp"
    for ending in (".png", ".jpg"):
        shutil.copy("images/echo0.png", f"images/{name}{ending}")
    cohort.loc[0, "name"] = f"{name}.png"
    cohort.to_csv("cases.csv", index=False)
    run(SEGMENT, status=1)
    assert f"'{name}.png" in set(results().file)
    page = Path("out/review.html").read_text(encoding="utf-8")
    assert page.count("=1+1&amp;amp.") == page.count("=1+1") == 2


def test_files_of_one_name_do_not_collide(cohort, run, phantoms):
    files = ["a/scan.png", "b/scan.png", "b/scan.tif", "b/scan.png.png"]
    for file, phantom in zip(files, phantoms, strict=False):
        Path(file).parent.mkdir(exist_ok=True)
        Image.fromarray(phantom.image).save(file)
    cohort[:4].assign(name=files).to_csv("cases.csv", index=False)
    run("segment a b --prompts cases.csv -o out")
    assert results().area_mm2.nunique() == len(list(Path("out/outlines").rglob("*.csv"))) == 4


def test_a_second_run_does_only_what_is_missing(cohort, run, segmented):
    run(SEGMENT)
    before = snapshot()
    Path("out/masks/echo2.png").unlink()
    Path("images/echo3.png").touch()
    assert "5 were kept" in run(SEGMENT)
    assert len(segmented) == 7
    assert snapshot() == before


@pytest.mark.parametrize("change", ["setting", "prompt", "image", "table", "fewer", "foreign"])
def test_results_are_replaced_only_when_asked(cohort, run, change):
    run(SEGMENT)
    line = SEGMENT
    if change == "setting":
        line += " --structure vessel"
    elif change == "prompt":
        cohort.assign(box_top=cohort.box_top - 5).to_csv("cases.csv", index=False)
    elif change == "image":
        shutil.copy2("images/echo0.png", "images/echo1.png")
    elif change == "table":
        results().assign(note="checked").to_csv("out/results.csv")
    elif change == "fewer":
        Path("images/echo5.png").rename("echo5.png")
    else:
        shutil.rmtree("out/.napari-usseg")
    before = snapshot()
    assert "--overwrite" in run(line, status=2)
    assert snapshot() == before
    run(f"{line} --overwrite")
    run(f"{line} -o fresh")
    assert snapshot("fresh").items() <= snapshot().items()


def test_a_corrected_mask_is_never_lost(cohort, run):
    run(SEGMENT)
    before = snapshot()
    shutil.copy("labels/echo0.png", "out/masks/echo0.png")
    Path("out/outlines/echo0.csv").unlink()
    run(SEGMENT)
    assert Path("out/masks/echo0.png").read_bytes() == Path("labels/echo0.png").read_bytes()
    for number, name in enumerate(("replaced", "replaced-2")):
        shutil.copy(f"labels/echo{number}.png", "out/masks/echo0.png")
        Path("out/results.csv").write_text(f"my notes {number}")
        run(f"{SEGMENT} --overwrite")
        before[Path(name, "masks/echo0.png")] = Path(f"labels/echo{number}.png").read_bytes()
        before[Path(name, "results.csv")] = f"my notes {number}".encode()
        assert snapshot() == before
    run(f"{SEGMENT} --structure vessel --overwrite")
    assert snapshot().keys() == before.keys()  # untouched results are not kept


def test_reference_masks_are_never_replaced(cohort, run):
    Path("labels").rename("masks")
    before = snapshot("masks")
    line = "evaluate images --labels masks --prompts cases.csv -o . --overwrite"
    assert "another --out" in run(line, status=2)
    assert snapshot("masks") == before


def test_misnamed_prompt_columns_are_not_passed_over(cohort, run):
    Path("cases.csv").write_text("name,x1,y1,x2,y2\necho0,30,30,90,90")
    assert "has no prompts" in run(SEGMENT, status=2)


def test_results_and_labels_are_not_taken_for_scans(cohort, run):
    for _ in range(2):
        run("segment . --prompts cases.csv -o out")
    assert list(results().file) == [f"images/echo{number}.png" for number in range(6)]


@pytest.mark.parametrize("option", ["", "--mm-per-pixel 0.1"])
def test_each_structure_is_measured_at_its_panes_scale(tmp_path, monkeypatch, run, option):
    monkeypatch.chdir(tmp_path)
    file = pydicom.dcmread(get_testdata_file("gdcm-US-ALOKA-16.dcm"))
    pane = file.SequenceOfUltrasoundRegions[1]
    pane.PhysicalDeltaX = pane.PhysicalDeltaY = 0.07
    file.PatientName = "Roe^Jane"
    file.save_as("IM1")
    header = "file,label,box_top,box_left,box_bottom,box_right"
    Path("p.csv").write_text(f"{header}\nIM1,1,150,140,250,240\nIM1,2,150,440,250,540")
    run(f"segment IM1 --prompts p.csv -o out {option}")
    points = pd.read_csv("out/outlines/IM1.csv")
    scales = np.where(points.label == 1, 0.3827, 0.7)
    np.testing.assert_allclose(points.row_mm / points.row, scales, rtol=1e-3)
    labels = us.read("out/masks/IM1.nii.gz").data
    expected = [(labels == 1).sum() * 0.3827**2, (labels == 2).sum() * 0.7**2]
    assert list(results().area_mm2) == pytest.approx(expected, rel=0.02)
    assert not any(
        b"Roe^" in path.read_bytes() for path in Path("out").rglob("*.*") if path.is_file()
    )


@pytest.fixture
def cine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    phantom = beating_ventricle(frames=12, size=128)
    Path("cines").mkdir()
    write_mask("cines/a.tif", phantom.image, spacing=phantom.spacing, frame_time=1 / 12)
    write_mask("cines/a_gt.nii.gz", phantom.mask)
    return phantom


def test_tracking_from_labels_gives_the_ejection_fraction(cine, run):
    write_mask("cines/a_gt.nii.gz", cine.mask * np.isin(np.arange(12), (0, 8))[:, None, None])
    run("track cines --labels cines --structure ventricle -o out")
    table = results()
    assert list(table.frame[table.method == "keyframe"]) == [0, 8]
    assert list(table.time_s) == pytest.approx(np.arange(12) / 12, abs=1e-5)
    assert min(map(us.dice, us.read("out/masks/a.nii.gz").data, cine.mask)) > 0.85
    volumes = [us.lv_volume(mask, spacing=cine.spacing) for mask in cine.mask]
    assert table.ef_pct.max() == pytest.approx(100 * (1 - min(volumes) / max(volumes)), abs=10)


def test_tracking_a_folder_of_frames_from_a_prompt(cine, run):
    Path("clip").mkdir()
    for index, frame in enumerate(cine.image):
        Image.fromarray(frame).save(f"clip/{index}.png")
    box = ",".join(map(str, (*cine.contour[3].min(axis=0), *cine.contour[3].max(axis=0))))
    Path("p.csv").write_text(f"name,frame,box_top,box_left,box_bottom,box_right\nclip,3,{box}")
    run("track clip --prompts p.csv -o out")
    assert results().set_index("frame").prompt.dropna().to_dict() == {3: "box"}
    assert min(map(us.dice, us.read("out/masks/clip.nii.gz").data, cine.mask)) > 0.8


def test_a_track_is_scored_beside_standing_still(cine, run):
    run("evaluate cines -o out")
    table = results()
    assert np.isnan(table.dice[0])  # the frame that was given
    assert table.blind_dice[5] == pytest.approx(us.dice(cine.mask[0], cine.mask[5]), abs=1e-5)
    assert table.dice[5] > table.blind_dice[5]


def test_evaluate_scores_scans_and_finished_masks_alike(cohort, run, phantoms):
    assert "Dice with the image ignored" in run("evaluate images --prompts cases.csv -o out")
    expected = us.dice(Image.open("out/masks/echo2.png"), phantoms[2].mask)
    assert results().dice[2] == pytest.approx(expected, abs=1e-5)
    run("evaluate out/masks --labels labels --mm-per-pixel 0.9 -o again")
    scores = ["dice", "hausdorff_mm"]
    pd.testing.assert_frame_equal(results("again")[scores], results()[scores])


def test_a_prior_from_masks_alone_is_used(cohort, run, segmented):
    assert "6 labels from 3 sources" in run("train labels --cases cases.csv -o shape.usprior")
    assert "--overwrite" in run("train labels -o shape.usprior", status=2)
    assert "--prompts" in run("segment images --prior shape.usprior -o out", status=2)
    run(f"{SEGMENT} --prior shape.usprior --prompt click")
    assert segmented[0]["prior"].fingerprint == us.load_prior("shape.usprior").fingerprint
    assert set(results().prompt) == {"click"}
    Path("labels/echo0.png").unlink()
    run("train labels --folds 0 -o shape.usprior --overwrite")
    assert "--overwrite" in run(f"{SEGMENT} --prior shape.usprior --prompt click", status=2)


def test_a_prior_from_pairs_needs_no_prompt(cohort, run):
    Path("images/echo5.png").unlink()
    assert "labels/echo5.png was left out" in run("train . --folds 0 -o a.usprior", status=1)
    run("evaluate images --prior a.usprior -o out")
    assert results().dice.mean() > 0.85


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment images -o out", "Give --prompts"),
        (f"{SEGMENT} --prior cases.csv", "cases.csv"),
        (f"{SEGMENT} --mm-per-pixel 0", "positive"),
        ("segment images --prompts none.csv -o out", "none.csv"),
        ("evaluate images --labels none -o out", "not a folder"),
    ],
)
def test_a_wrong_call_does_nothing(cohort, run, line, message):
    assert message in run(line, status=2)
    assert not Path("out").exists()
