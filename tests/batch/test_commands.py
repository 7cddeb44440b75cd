import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image
from pydicom.data import get_testdata_file
from scipy import ndimage

import napari_usseg as us
from napari_usseg.batch.segmentation import outlining
from napari_usseg.io.contours import read_contours
from napari_usseg.io.masks import write_mask

SEGMENT = "segment images --prompts cases.csv -o out"


def test_the_command_gives_what_the_function_does(cohort, run, phantoms, results):
    run(SEGMENT)
    box = cohort.iloc[3][["box_top", "box_left", "box_bottom", "box_right"]].to_numpy(float)
    expected = us.segment(phantoms[3].image, box=box, spacing=0.9)
    np.testing.assert_array_equal(Image.open("out/masks/echo3.png"), expected.mask)
    np.testing.assert_array_equal(read_contours("out/outlines/echo3.csv")[0][1], expected.contour)
    row = results().iloc[3]
    assert (row.file, row.prompt) == ("echo3.png", "box")
    assert row.area_mm2 == pytest.approx(expected.mask.sum() * 0.81, rel=0.02)
    assert row.confidence == pytest.approx(expected.confidence, rel=1e-5)


def test_the_sheet_is_self_contained_and_least_confident_first(cohort, run, monkeypatch, results):
    def unsure(image, box, **given):
        return us.Segmentation(**vars(us.segment(image, box=box)) | {"confidence": box[0, 1] % 1})

    monkeypatch.setattr(outlining, "segment", unsure)
    run(SEGMENT)
    page = Path("out/review.html").read_text(encoding="utf-8")
    table = results().set_index("file")
    assert table.confidence.nunique() > 2
    assert table.confidence[re.findall("<h2>(.*?)</h2>", page)].is_monotonic_increasing
    assert re.findall('(?:src|href)="(.{10})', page) == ["data:image"] * 6


def test_bad_files_are_listed_and_the_rest_is_done(cohort, run, results):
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


def test_names_stay_text(cohort, run, results):
    name = "=1+1&amp"
    for ending in (".png", ".jpg"):
        shutil.copy("images/echo0.png", f"images/{name}{ending}")
    cohort.loc[0, "name"] = f"{name}.png"
    cohort.to_csv("cases.csv", index=False)
    run(SEGMENT, status=1)
    assert f"'{name}.png" in set(results().file)
    page = Path("out/review.html").read_text(encoding="utf-8")
    assert page.count("=1+1&amp;amp.") == page.count("=1+1") == 2


def test_files_of_one_name_do_not_collide(cohort, run, phantoms, results):
    files = ["a/scan.png", "b/scan.png", "b/scan.tif", "b/scan.png.png"]
    for file, phantom in zip(files, phantoms, strict=False):
        Path(file).parent.mkdir(exist_ok=True)
        Image.fromarray(phantom.image).save(file)
    cohort[:4].assign(name=files).to_csv("cases.csv", index=False)
    run("segment a b --prompts cases.csv -o out")
    assert results().area_mm2.nunique() == len(list(Path("out/outlines").rglob("*.csv"))) == 4


def test_reference_masks_are_never_replaced(cohort, run, snapshot):
    Path("labels").rename("masks")
    before = snapshot("masks")
    line = "evaluate images --labels masks --prompts cases.csv -o . --overwrite"
    assert "another --out" in run(line, status=2)
    assert snapshot("masks") == before


def test_misnamed_prompt_columns_are_not_passed_over(cohort, run):
    Path("cases.csv").write_text("name,x1,y1,x2,y2\necho0,30,30,90,90")
    assert "has no prompts" in run(SEGMENT, status=2)


def test_results_and_labels_are_not_taken_for_scans(cohort, run, results):
    for _ in range(2):
        run("segment . --prompts cases.csv -o out")
    assert list(results().file) == [f"images/echo{number}.png" for number in range(6)]


@pytest.mark.parametrize("option", ["", "--mm-per-pixel 0.1"])
def test_each_structure_is_measured_at_its_panes_scale(tmp_path, monkeypatch, run, option, results):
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


def test_tracking_from_labels_gives_the_ejection_fraction(cine, run, results):
    write_mask("cines/a_gt.nii.gz", cine.mask * np.isin(np.arange(12), (0, 8))[:, None, None])
    run("track cines --labels cines --structure ventricle -o out")
    table = results()
    assert list(table.frame[table.method == "keyframe"]) == [0, 8]
    assert list(table.time_s) == pytest.approx(np.arange(12) / 12, abs=1e-5)
    assert min(map(us.dice, us.read("out/masks/a.nii.gz").data, cine.mask)) > 0.85
    volumes = [us.lv_volume(mask, spacing=cine.spacing) for mask in cine.mask]
    assert table.ef_pct.max() == pytest.approx(100 * (1 - min(volumes) / max(volumes)), abs=10)


def test_tracking_a_folder_of_frames_from_a_prompt(cine, run, results):
    Path("clip").mkdir()
    for index, frame in enumerate(cine.image):
        Image.fromarray(frame).save(f"clip/{index}.png")
    box = ",".join(map(str, (*cine.contour[3].min(axis=0), *cine.contour[3].max(axis=0))))
    Path("p.csv").write_text(f"name,frame,box_top,box_left,box_bottom,box_right\nclip,3,{box}")
    run("track clip --prompts p.csv -o out")
    assert results().set_index("frame").prompt.dropna().to_dict() == {3: "box"}
    assert min(map(us.dice, us.read("out/masks/clip.nii.gz").data, cine.mask)) > 0.8


def test_a_track_is_scored_beside_standing_still(cine, run, results):
    run("evaluate cines -o out")
    table = results()
    assert np.isnan(table.dice[0])  # the frame that was given
    assert table.blind_dice[5] == pytest.approx(us.dice(cine.mask[0], cine.mask[5]), abs=1e-5)
    assert table.dice[5] > table.blind_dice[5]


def test_evaluate_scores_scans_and_finished_masks_alike(cohort, run, phantoms, results):
    assert "Dice with the image ignored" in run("evaluate images --prompts cases.csv -o out")
    expected = us.dice(Image.open("out/masks/echo2.png"), phantoms[2].mask)
    assert results().dice[2] == pytest.approx(expected, abs=1e-5)
    run("evaluate out/masks --labels labels --mm-per-pixel 0.9 -o again")
    scores = ["dice", "hausdorff_mm"]
    pd.testing.assert_frame_equal(results("again")[scores], results()[scores])


def test_a_prior_from_masks_alone_is_used(cohort, run, segmented, results):
    assert "6 labels from 3 sources" in run("train labels --cases cases.csv -o shape.usprior")
    assert "--overwrite" in run("train labels -o shape.usprior", status=2)
    assert "--prompts" in run("segment images --prior shape.usprior -o out", status=2)
    run(f"{SEGMENT} --prior shape.usprior --prompt click")
    assert segmented[0]["prior"].fingerprint == us.load_prior("shape.usprior").fingerprint
    assert set(results().prompt) == {"click"}
    Path("labels/echo0.png").unlink()
    run("train labels --folds 0 -o shape.usprior --overwrite")
    assert "--overwrite" in run(f"{SEGMENT} --prior shape.usprior --prompt click", status=2)


def test_training_names_what_it_skips_and_refuses_two_scales(cohort, run):
    Path("labels/echo5.png").unlink()
    Path("images/notes.txt").touch()
    pd.concat([cohort, cohort[:1].assign(mm_per_pixel=0.5)]).to_csv("cases.csv", index=False)
    output = run("train . --cases cases.csv -o a.usprior", status=2)
    skipped = [Path(file).name for file in re.findall("Skipped: (.*?): ", output)]
    assert skipped == ["echo5.png", "notes.txt"]
    assert "line 8 gives echo0.png a second group or scale" in output


def test_a_prior_from_pairs_needs_no_prompt(cohort, run, results):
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


def test_every_skipped_file_is_named(cohort, run):
    for name in ("notes.txt", "clip.wmv", "IM0001", "DICOMDIR"):
        Path("images", name).write_text("no scan")
    shutil.copy("labels/echo0.png", "images/echo0_mask.png")
    output, page = run(SEGMENT), Path("out/review.html").read_text(encoding="utf-8")
    skipped = dict(re.findall("Skipped: (.*?): (.*)", output))
    assert skipped.keys() == {"notes.txt", "clip.wmv", "IM0001", "DICOMDIR", "echo0_mask.png"}
    assert "labels" in skipped["echo0_mask.png"]
    assert "5 other files were skipped" in output
    assert all(f"{name}: " in page for name in skipped)


def test_volumes_that_differ_only_in_format_both_work(cohort, run, results, phantoms):
    files = ["a.mha", "a.nii", "a.nii.gz", "a.nrrd"]
    Path("scans").mkdir()
    for file, phantom in zip(files, phantoms, strict=False):
        write_mask(f"scans/{file}", phantom.image)
    cohort[:4].assign(name=files).to_csv("cases.csv", index=False)
    run("segment scans --prompts cases.csv -o out")
    assert list(results().file) == files
    for name, phantom in zip(results().name, phantoms, strict=False):
        assert us.dice(us.read(f"out/masks/{name}.nii.gz").data, phantom.mask) > 0.8


def test_labels_in_another_patients_folder_are_not_used(cohort, run, results):
    for role, patient in (("images", "patientB"), ("labels", "patientA")):
        Path("study", role, patient, "visit1").mkdir(parents=True)
        shutil.copy(f"{role}/echo0.png", f"study/{role}/{patient}/visit1")
    for number, given in enumerate(("images", "images/patientB", "images/patientB/visit1")):
        line = f"evaluate study/{given} --labels study/labels --prompts cases.csv -o out{number}"
        assert "another folder" in run(line, status=1)
    assert "No label file" in run("train study -o a.usprior", status=2)
    Path("study/labels/patientA").rename("study/labels/patientB")
    run(line)
    assert results("out2").dice[0] > 0.8


def test_an_unclear_frame_column_stops_a_cine_but_no_still(cine, run, results):
    Image.fromarray(cine.image[5]).save("cines/b.png")
    row, col = cine.contour[5].mean(axis=0)
    table = f"name,row,col,Slice\na,{row},{col},6\nb,{row},{col},6"
    Path("p.csv").write_text(table)
    assert "a.tif: p.csv, line 2: the column slice" in run(
        "segment cines --prompts p.csv -o out", 1
    )
    assert list(results().error.isna()) == [False, True]
    Path("p.csv").write_text(table.replace("Slice", "frame_from_1").replace(f"b,{row},{col},6", ""))
    run("segment cines/a.tif --prompts p.csv -o again")
    assert list(results("again").frame) == [5]


def test_a_ring_stays_a_ring(cine, run, results):
    wall = np.array([ndimage.binary_dilation(mask, iterations=7) & ~mask for mask in cine.mask])
    write_mask("cines/a_gt.nii.gz", wall)
    run("evaluate cines -o out")
    masks = np.asarray(us.read("out/masks/a.nii.gz").data)
    assert us.dice(masks[0], wall[0]) > 0.97
    assert (masks & cine.mask).sum() < 0.2 * cine.mask.sum()
    pixels = masks.sum(axis=(1, 2)) * np.prod(cine.spacing)
    assert list(results().area_mm2) == pytest.approx(pixels, rel=0.04)


def test_half_a_cycle_has_an_ejection_fraction_only_with_its_phases(cine, run, results):
    end = int(cine.mask.sum(axis=(1, 2)).argmin())
    write_mask("cines/a.tif", cine.image[: end + 1], spacing=cine.spacing)
    write_mask("cines/a_gt.nii.gz", cine.mask[: end + 1])
    run("track cines --labels cines --structure ventricle -o out")
    assert results().ef_pct.isna().all()
    assert results().problem.notna().any()
    run("track cines --labels cines --structure ventricle --phases 0 -1 -o stated")
    edv, esv = (us.lv_volume(cine.mask[frame], spacing=cine.spacing) for frame in (0, end))
    assert results("stated").ef_pct[0] == pytest.approx(100 * (1 - esv / edv), abs=1.5)


def test_uneven_times_and_oblong_pixels_reach_the_table(cine, run, results):
    durations = [40, 40, 200] * 4
    first, *rest = map(Image.fromarray, cine.image)
    first.save("cines/a.png", save_all=True, append_images=rest, duration=durations, dpi=(200, 100))
    run("track cines/a.png --labels cines -o out")
    assert list(results().time_s) == pytest.approx(np.cumsum([0, *durations[:-1]]) / 1000)
    assert results().row_mm.isna().all()
    assert results().area_px2[0] == pytest.approx(2 * cine.mask[0].sum(), rel=0.01)
    line = "track cines/a.png --labels cines --mm-per-pixel 0.5 -o scaled"
    assert "row_mm and col_mm" in run(line, status=1)


def test_part_of_a_beat_played_forward_and_back_has_no_fraction(
    run, results, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    echo = us.read(get_testdata_file("color3d_jpeg_baseline.dcm"))
    write_mask("clip.tif", np.array([echo.data[27 - abs(step)] for step in range(-7, 8)]))
    for _ in ("tracked", "and read again, after a correction"):
        run("track clip.tif --prior heart --mask-format tiff -o out")
        table = results()
        assert table.ef_pct.isna().all()
        assert "forward and back at frame 7" in table.problem.dropna().item()
        mask = np.array(us.read("out/masks/clip.tif").data)
        mask[3, :2, :2] = 3
        write_mask("out/masks/clip.tif", mask)
    assert "corrected" in set(table.method)
