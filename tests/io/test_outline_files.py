import numpy as np
import pandas as pd
import pytest
import roifile
from roifile import ROI_TYPE, ImagejRoi

import napari_usseg as us
from napari_usseg.io.masks import paint
from napari_usseg.plugin.writers import write_shapes

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
OUTER, HOLE, ISLAND, APART = (
    SQUARE * side + start - 0.5 for side, start in ((20, 2), (10, 7), (2, 11), (4, 30))
)
REGION = us.Outline.region(OUTER, HOLE, ISLAND, APART)
CURVE, PAIR = us.Outline.curve([[3, 30], [5.25, 35], [3, 38]]), us.Outline.pair([30, 2], [36.5, 9])
SHAPES = {0: {1: REGION, 2: CURVE}, 3: {1: OUTER, 5: PAIR}}


@pytest.mark.parametrize("suffix", [".csv", ".zip"])
def test_every_kind_of_outline_reads_back(tmp_path, suffix):
    us.write_contours(tmp_path / f"a{suffix}", SHAPES)
    back = us.read_contours(tmp_path / f"a{suffix}")
    assert (back[0], back[3][5]) == (SHAPES[0], PAIR)
    np.testing.assert_array_equal(back[3][1], OUTER)


def test_a_mask_keeps_holes_and_pieces():
    labels = paint(SHAPES, (40, 40))
    assert np.count_nonzero(labels == 1) == 400 - 100 + 4 + 16
    assert (labels[3, 30], labels[5, 35], labels[3, 35]) == (2, 2, 0)


def test_only_other_shapes_add_columns_and_sorting_rows_changes_nothing(tmp_path):
    us.write_contours(tmp_path / "a.csv", {0: {1: us.Outline.region(OUTER)}})
    assert " ".join(pd.read_csv(tmp_path / "a.csv")) == "frame label vertex row col row_mm col_mm"
    us.write_contours(tmp_path / "a.csv", {0: SHAPES[0]})
    table = pd.read_csv(tmp_path / "a.csv")
    assert table[table.label == 1].groupby("path").hole.max().tolist() == [0, 1, 0, 0]
    table.sort_values("col").to_csv(tmp_path / "a.csv", index=False)
    assert us.read_contours(tmp_path / "a.csv") == {0: SHAPES[0]}


def test_imagej_gets_its_own_kinds_of_roi_on_their_frames(tmp_path):
    us.write_contours(tmp_path / "a.zip", SHAPES)
    region, curve, polygon, line = roifile.roiread(tmp_path / "a.zip")
    assert region.composite
    assert [np.ptp(path) for path in region.coordinates(multi=True)] == [20, 10, 2, 4]
    assert (curve.roitype, line.roitype) == (ROI_TYPE.POLYLINE, ROI_TYPE.LINE)
    assert line.coordinates().tolist() == [[2, 30], [9, 36.5]]
    assert (polygon.position, polygon.t_position, polygon.name[:5]) == (4, 4, "0004-")


@pytest.mark.parametrize(
    "place",
    [
        lambda n: {"position": n},
        lambda n: {"c": 0, "z": 0, "t": n},
        lambda n: {"c": 0, "z": n, "t": 0},
        lambda n: {"c": 2, "z": n, "t": 0, "position": 3 * n + 2},
        lambda n: {"c": 1, "z": 4, "t": n},
        lambda n: {"c": n, "z": 0, "t": 0},
        lambda n: {"name": f"{n + 1:04}-0012-0012"},
    ],
)
def test_rois_land_on_their_frames(tmp_path, place):
    frames = [0, 2, 7]
    rois = [ImagejRoi.frompoints(OUTER + n, **place(n)) for n in frames]
    roifile.roiwrite(tmp_path / "a.zip", rois)
    back = us.read_contours(tmp_path / "a.zip")
    assert {frame: found[1].min() - 1 for frame, found in back.items()} == {n: n for n in frames}


def test_rois_through_slices_and_time_are_refused(tmp_path):
    roifile.roiwrite(tmp_path / "a.zip", [ImagejRoi.frompoints(OUTER, z=n, t=n) for n in (0, 1)])
    with pytest.raises(us.InputError, match="slices and time"):
        us.read_contours(tmp_path / "a.zip")


@pytest.mark.parametrize(("kind", "area"), [(ROI_TYPE.RECT, 600), (ROI_TYPE.OVAL, 150 * np.pi)])
def test_rectangles_and_ovals(tmp_path, kind, area):
    ImagejRoi(roitype=kind, top=4, left=6, bottom=24, right=36).tofile(tmp_path / "a.roi")
    contour = us.read_contours(tmp_path / "a.roi")[0][1]
    assert us.Outline.of(contour).area() == pytest.approx(area, rel=0.005)
    assert contour.mean(axis=0) == pytest.approx((13.5, 20.5))


def test_a_shapes_layer_is_saved_with_its_holes_curves_and_pairs(tmp_path):
    path = str(tmp_path / "a.csv")
    data = [*REGION.paths, CURVE.contour, PAIR.contour]
    kinds = {"shape_type": ["polygon"] * 4 + ["path", "line"]}
    write_shapes(path, data, kinds | {"features": pd.DataFrame({"label": [4, 4, 4, 4, 2, 5]})})
    assert us.read_contours(path) == {0: {4: REGION, 2: CURVE, 5: PAIR}}
    write_shapes(path, data, kinds)
    assert list(us.read_contours(path)[0]) == [1, 2, 3, 4, 5, 6]
