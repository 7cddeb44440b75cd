import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

import napari_usseg as us
from napari_usseg.batch.runs import checksums, store
from napari_usseg.batch.segmentation import outlining
from napari_usseg.io.contours import read_contours
from napari_usseg.io.masks import write_mask

SEGMENT = "segment images --prompts cases.csv -o out"
TRACK = "track cines --labels cines --structure ventricle -o out"


def test_a_second_run_does_only_what_is_missing(cohort, run, segmented, snapshot):
    run(SEGMENT)
    before = snapshot()
    Path("out/masks/echo2.png").unlink()
    Path("images/echo3.png").touch()
    assert "5 were kept" in run(SEGMENT)
    assert len(segmented) == 7
    assert snapshot() == before


def flip_a_bit(content):
    place = len(content) * 4 // 5
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda content: content[: len(content) // 2], flip_a_bit]
)
@pytest.mark.parametrize("mask_format", ["auto", "nifti", "tiff"])
def test_damaged_files_are_made_again(cohort, run, snapshot, damage, mask_format):
    line = f"{SEGMENT} --mask-format {mask_format}"
    run(line)
    before = snapshot()
    note = Path("out/.napari-usseg", f"{checksums.hash_of('echo2')}.json")  # it holds the picture
    mask = next(Path("out/masks").glob("echo0.*"))
    for path in (mask, Path("out/outlines/echo1.csv"), note, Path("out/review.html")):
        stat = path.stat()
        path.write_bytes(damage(path.read_bytes()))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "3 were kept" in run(line)
    assert before.items() <= snapshot().items()


@pytest.mark.parametrize("change", ["setting", "prompt", "image", "table", "fewer", "foreign"])
def test_results_are_replaced_only_when_asked(cohort, run, results, snapshot, change):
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


@pytest.mark.parametrize("option", ["--structure vessel", "--prompt click", "--method variational"])
def test_other_settings_are_refused_on_other_inputs_too(cohort, run, snapshot, option):
    run("segment images/echo0.png --prompts cases.csv -o out")
    for name in ("results.csv", "review.html"):  # as if it had been killed
        Path("out", name).unlink()
    before = snapshot()
    output = run(f"segment images/echo1.png --prompts cases.csv -o out {option}", status=2)
    assert f"other settings ({option.split()[0]})" in output
    assert snapshot() == before
    assert "1 were kept" in run(SEGMENT)


def test_a_run_keeps_others_out_while_it_works(cohort, run, results, monkeypatch):
    outputs = []

    def segment(image, **given):
        if not outputs:
            outputs.append(run(f"{SEGMENT} --structure vessel --overwrite", status=2))
        return us.segment(image, **given)

    monkeypatch.setattr(outlining, "segment", segment)
    run(SEGMENT)
    assert "Another run is writing" in outputs[0]
    assert "diameter_mm" not in results()


@pytest.mark.parametrize("white", [1, 255])
def test_the_results_follow_a_corrected_mask(cohort, run, results, segmented, snapshot, white):
    run(SEGMENT)
    automatic, before = results(), snapshot()
    for side in (40, 50):
        ring = np.zeros((128, 128), np.uint8)
        ring[20 : 20 + side, 30 : 30 + side], ring[30:40, 40:50] = white, 0
        Image.fromarray(ring).save("out/masks/echo0.png")
        edited = Path("out/masks/echo0.png").read_bytes()
        for _ in range(2):
            assert "1 follow masks that were corrected by hand" in run(SEGMENT)
        row = results().iloc[0]
        assert (row.method, row.area_mm2) == ("corrected", pytest.approx((side**2 - 100) * 0.81))
        assert np.isnan(row.confidence)
        assert pd.read_csv("out/outlines/echo0.csv").row.max() == 19.5 + side
        assert f"{row.area_mm2:.0f} mm², corrected by hand" in Path("out/review.html").read_text(
            "utf-8"
        )
        assert Path("out/masks/echo0.png").read_bytes() == edited
    pd.testing.assert_frame_equal(results()[1:], automatic[1:])
    assert len(segmented) == 6
    Path("out/masks/echo0.png").write_bytes(before[Path("masks/echo0.png")])
    run(SEGMENT)
    assert before.items() <= snapshot().items()


@pytest.mark.parametrize("padding", [b"", bytes(99)])
def test_a_table_that_was_cut_short_is_written_again(cohort, run, padding):
    run(SEGMENT)
    table = Path("out/results.csv")
    whole = table.read_bytes()
    for length in (20, whole.index(b"echo3") + 30):
        table.write_bytes(whole[:length] + padding)
        assert "6 were kept" in run(SEGMENT)
        assert table.read_bytes() == whole
    table.write_bytes(whole[: whole.index(b"echo3")].rpartition(b"\n")[0])  # rows deleted by hand
    assert "--overwrite" in run(SEGMENT, status=2)


def test_a_mask_that_was_only_saved_again_changes_nothing(cohort, run, results):
    run(SEGMENT)
    before = results()
    Image.open("out/masks/echo0.png").convert("RGB").save("out/masks/echo0.png")
    assert "corrected" not in run(SEGMENT)
    pd.testing.assert_frame_equal(results(), before)


def test_structures_may_be_added_and_erased(cohort, run, results):
    run(SEGMENT)
    mask = np.array(Image.open("out/masks/echo0.png"))
    row, col = cohort.loc[0, ["click_row", "click_col"]].astype(int)
    mask[row : row + 5, col : col + 4] = 2
    Image.fromarray(mask).save("out/masks/echo0.png")
    Image.fromarray(mask * 0).save("out/masks/echo1.png")
    run(SEGMENT)
    areas = np.array([(mask == 1).sum(), 20, np.nan]) * 0.81
    np.testing.assert_allclose(results().area_mm2[:3], areas)
    assert list(results().method[:4] == "corrected") == [True, True, True, False]
    assert not Path("out/outlines/echo1.csv").exists()
    assert "6 were kept" in run(SEGMENT)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (np.ones((64, 64)), "has shape (64, 64)"),
        (np.tile(np.arange(128), (128, 1)), "hard edges"),
        (np.tile([255, 0, 0], (128, 128, 1)), "in colour"),
    ],
)
def test_a_correction_that_cannot_be_followed_gives_no_number(
    cohort, run, results, pixels, message
):
    run(SEGMENT)
    Image.fromarray(pixels.astype(np.uint8)).save("out/masks/echo0.png")
    assert message in run(SEGMENT, status=1)
    assert np.isnan(results().area_mm2[0])
    np.testing.assert_array_equal(Image.open("out/masks/echo0.png"), pixels)


def test_the_beat_follows_a_corrected_frame(cine, run, results):
    run(TRACK)
    before, outlines = results(), read_contours("out/outlines/a.csv")
    end = int(before.es_frame.max())
    masks = np.array(us.read("out/masks/a.nii.gz").data)
    masks[end] = ndimage.binary_erosion(masks[end])
    write_mask("out/masks/a.nii.gz", masks)
    run(TRACK)
    after, esv = results(), us.lv_volume(masks[end] > 0, spacing=cine.spacing)
    assert list(after.frame[after.method == "corrected"]) == [end]
    assert after.ef_pct.max() == pytest.approx(100 * (1 - esv / before.edv_ml.max()), abs=0.01)
    assert after.ef_pct.max() > before.ef_pct.max() + 1
    pd.testing.assert_series_equal(after.volume_ml.drop(end), before.volume_ml.drop(end))
    np.testing.assert_array_equal(read_contours("out/outlines/a.csv")[1][1], outlines[1][1])
    masks[end - 1] = 0
    write_mask("out/masks/a.nii.gz", masks)
    run(TRACK)
    assert results().ef_pct.isna().all()


def test_a_corrected_mask_is_never_lost(cohort, run, results, snapshot, phantoms):
    run(SEGMENT)
    before = snapshot()
    shutil.copy("labels/echo0.png", "out/masks/echo0.png")
    Path("out/outlines/echo0.csv").unlink()
    run(SEGMENT)
    assert Path("out/masks/echo0.png").read_bytes() == Path("labels/echo0.png").read_bytes()
    assert results().area_mm2[0] == pytest.approx(phantoms[0].mask.sum() * 0.81)
    for number, name in enumerate(("replaced", "replaced-2")):
        shutil.copy(f"labels/echo{number}.png", "out/masks/echo0.png")
        Path("out/results.csv").write_text(f"my notes {number}")
        assert f"masks/echo0.png was moved to {name}/" in run(f"{SEGMENT} --overwrite")
        before[Path(name, "masks/echo0.png")] = Path(f"labels/echo{number}.png").read_bytes()
        before[Path(name, "results.csv")] = f"my notes {number}".encode()
        assert snapshot() == before
    run(f"{SEGMENT} --structure vessel --overwrite")
    assert snapshot().keys() == before.keys()  # untouched results are not kept


@pytest.fixture
def format_1(tmp_path, monkeypatch):
    """Work among three output folders that release 0.1.0 wrote from phantoms, as a later one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(store, "version", lambda _: "9.0")
    with zipfile.ZipFile(Path(__file__).with_name("format_1.zip")) as archive:
        archive.extractall()


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("segment images --prompts cases.csv -o segmented", 3),
        ("evaluate images --prompts cases.csv -o scored", 3),
        ("track cines --labels cines --structure ventricle -o tracked", 1),
    ],
)
def test_a_folder_of_format_1_resumes(format_1, run, results, snapshot, segmented, line, count):
    folder = line.split()[-1]
    table, files = results(folder), snapshot(folder)
    assert "--overwrite" in run(f"{line} --mm-per-pixel 2", status=2)
    for _ in range(2):
        assert f"{count} were kept" in run(line)
    assert not segmented
    # The outlines are measured again, and that release placed the apex a little differently.
    on_axis = table.filter(regex="_axis_|_ml$|ef_pct").columns if "track" in line else []
    for columns, tolerance in ((on_axis, 1e-2), (table.columns.drop(on_axis), 1e-4)):
        pd.testing.assert_frame_equal(results(folder)[columns], table[columns], rtol=tolerance)
    changed = {path.name for path, _ in snapshot(folder).items() ^ files.items()}
    assert changed <= {"results.csv", "review.html"}
    assert snapshot(folder).keys() == files.keys()


def test_stumps_and_corrections_in_a_folder_of_format_1(format_1, run, results, segmented):
    stump = Path("segmented/masks/echo0.png")
    stump.write_bytes(stump.read_bytes()[:60])
    shutil.copy("labels/echo1.png", "segmented/masks/echo1.png")
    run("segment images --prompts cases.csv -o segmented")
    assert len(segmented) == 1
    assert us.dice(Image.open(stump), Image.open("labels/echo0.png")) > 0.7
    row, pixels = results("segmented").iloc[1], np.sum(Image.open("labels/echo1.png"))
    assert (row.method, row.area_mm2) == ("corrected", pytest.approx(pixels * 1.8**2))
