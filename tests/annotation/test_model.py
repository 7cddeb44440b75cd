"""The annotation model by itself, without a viewer."""

import subprocess
import sys

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.annotation.exports import export_steps
from napari_usseg.annotation.priors import BUILT_IN
from napari_usseg.base.steps import finish

SQUARE = np.array([[19.5, 19.5], [59.5, 19.5], [59.5, 59.5], [19.5, 59.5]])
HOLE = np.array([[29.5, 29.5], [39.5, 29.5], [39.5, 39.5], [29.5, 39.5]])


def has(points, point):
    return (np.asarray(points) == point).all(axis=1).any()


def scan_of(cine):
    return us.Scan(cine.image, spacing=cine.spacing, frame_time=cine.frame_time)


@pytest.fixture
def blank(beating):
    return us.Annotation(scan_of(beating))


@pytest.fixture
def outlined(blank, beating):
    blank.segment(np.argwhere(beating.mask[0]).mean(axis=0))
    return blank


def test_the_model_loads_neither_qt_nor_napari():
    code = "import sys, napari_usseg as us; us.Exam; print({'napari', 'qtpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_segment_gives_what_the_function_gives(outlined, beating):
    point = np.argwhere(beating.mask[0]).mean(axis=0)
    expected = us.segment(beating.image[0], point, spacing=beating.spacing)
    np.testing.assert_array_equal(outlined.labels() == 1, expected.mask)
    assert outlined[1, 0].confidence == expected.confidence


def test_vertex_edits_become_pins_that_later_runs_keep_and_each_is_one_undo(outlined):
    first, vertices = outlined[1, 0], outlined.handles().contour
    outward = vertices + 0.15 * (vertices - vertices.mean(axis=0))
    outlined.move_vertex(vertices[5], outward[5])
    outlined.add_vertex(outward[20])
    outlined.segment(pins=[outward[12]], method="variational")
    assert all(has(outlined[1, 0].contour, outward[i]) for i in (5, 12, 20))
    outlined.delete_vertex(outward[20])
    np.testing.assert_array_equal(outlined[1, 0].pins, outward[[5, 12]])
    last = outlined[1, 0]
    for _ in range(4):
        outlined.undo()
    assert outlined[1, 0] is first
    for _ in range(4):
        outlined.redo()
    assert outlined[1, 0] is last


def test_paint_binds_the_outline_and_a_stroke_deep_inside_is_a_hole(outlined, beating):
    row, col = np.argwhere(beating.mask[0]).mean(axis=0).astype(int)
    stroke = np.zeros((128, 128), bool)
    stroke[row - 3 : row + 3, col - 3 : col + 3] = True
    outlined.paint(outside=stroke)
    assert outlined[1, 0].outline.is_hole == (False, True)
    outlined.segment()
    assert not outlined[1, 0].outline.to_mask((128, 128))[stroke].any()


def test_a_ring_stays_a_ring_through_import_editing_tracking_and_export(blank, ring, tmp_path):
    blank.import_outline(ring)
    np.testing.assert_array_equal(blank.labels() == 1, ring)
    with pytest.raises(us.InputError, match="holes or several pieces"):
        blank.segment((64, 30))
    blank.move_vertex((64, 34), (64, 37))
    assert has(blank[1, 0].outline.paths[1], (64, 37))
    blank.track()
    assert all(outline.is_hole == (False, True) for outline in blank.outlines(1).values())
    finish(export_steps(blank, "masks", tmp_path / "masks.tif"))
    finish(export_steps(blank, "contours", tmp_path / "outlines.csv"))
    assert not np.asarray(us.read(tmp_path / "masks.tif").pixels)[:, 64, 64].any()
    assert us.read_contours(tmp_path / "outlines.csv")[3][1].is_hole == (False, True)


def test_holes_and_pieces_are_drawn_and_deleted(blank):
    blank.draw(SQUARE)
    blank.draw_part(HOLE)
    blank.draw_part(HOLE + 50)
    assert np.count_nonzero(blank.labels()) == 1600 - 100 + 100
    with pytest.raises(us.InputError, match="cross"):
        blank.draw_part(HOLE + 25)
    blank.delete_paths({blank.key(): {0}})
    assert blank[1, 0].outline.area() == 100
    assert len(blank[1, 0].pins) == 4


def test_curves_and_pairs_are_edited_tracked_and_measured(blank, beating):
    wall = beating.contour[0][10:50:4]
    blank.draw(us.Outline.curve(wall))
    blank.add_vertex(end := 2 * wall[-1] - wall[-2])
    blank.add_vertex(start := 2 * wall[0] - wall[1])
    np.testing.assert_array_equal(blank[1, 0].contour[[0, -1]], [start, end])
    blank.draw(us.Outline.pair((40, 50), (40, 70)), label=2)
    blank.move_vertex((40, 70), (40, 80), label=2)
    for label, kind in ((1, "curve"), (2, "pair")):
        blank.track(label)
        assert [outline.kind for outline in blank.outlines(label).values()] == [kind] * 12
    rows = blank.results(2).frames
    assert rows[0]["distance_mm"] == pytest.approx(30 * beating.spacing[1])


def test_tracked_points_correspond_on_every_frame_keyframes_included(blank, beating):
    blank.import_outline(beating.mask[0])
    blank.import_outline(beating.contour[5][::3], frame=5)
    keyframes = blank.keyframes(1)
    tracked = blank.track()
    points = np.array([record.tracked_points for record in blank.of_structure(1).values()])
    np.testing.assert_array_equal(points, tracked.points)
    assert np.hypot(*np.diff(points, axis=0).T).max() < 8
    assert all(blank[1, frame].outline is outline for frame, outline in keyframes.items())
    blank.undo()
    assert list(blank.outlines(1)) == [0, 5]


def test_correcting_es_outward_lowers_the_ef_without_tracking_again(blank, beating):
    blank.import_outline(beating.mask[0])
    blank.set_structure(measure="ventricle")
    blank.track()
    before = blank.results()
    ((ed, es),) = before.phases
    contour = blank[1, es].contour
    blank.draw(wider := contour + (0, 0.15) * (contour - contour.mean(axis=0)), frame=es)
    volumes = [
        us.lv_volume(each, spacing=beating.spacing) for each in (blank[1, ed].contour, wider)
    ]
    expected = 100 * (1 - volumes[1] / volumes[0])
    assert expected < before.summary["ef_pct"] - 10
    assert blank.results().summary["ef_pct"] == pytest.approx(expected, abs=1.5)
    blank.undo()
    assert blank.results().summary == before.summary


def test_a_correction_that_cannot_reach_its_neighbours_gives_no_numbers(blank, beating):
    blank.import_outline(beating.mask[0])
    blank.track()
    blank.draw_part(HOLE / 4, frame=5)
    assert "Frame 5 was changed after tracking" in blank.results().problem
    assert "fac_pct" not in blank.results().summary


def test_moving_one_phase_does_not_make_other_incomplete_beats_count():
    areas = 100 + 30 * np.cos(np.arange(25) * 2 * np.pi / 20)
    areas = np.r_[areas[:21], 126, 115, 100, 88, 80]
    reading = us.Annotation(np.zeros((len(areas), 80, 80)))
    reading.import_outlines([SQUARE * np.sqrt(area / 100) for area in areas])
    reading.move_phase("es", 11)
    assert reading.results().phases == [(0, 11)]


def test_an_import_never_mixes_two_observers_and_loses_neither(outlined, beating):
    exam = us.Exam([outlined])
    outlined.add_vertex(pin := outlined.handles().contour[3] + 2)
    outlined.track()
    outlined.import_outlines({0: beating.mask[0], 4: beating.mask[4]})
    assert list(outlined.outlines(1)) == [0, 4]
    np.testing.assert_array_equal(outlined.labels(0) == 1, beating.mask[0])
    _, earlier = exam.readings_of(outlined)
    assert has(earlier[1, 0].pins, pin)
    assert len(earlier.outlines(1)) == 12
    outlined.undo()
    with pytest.raises(us.InputError, match="hand edits"):
        outlined.import_outline(beating.mask[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.segment((5, 5), frame=12), "frames 0 to 11"),
        (lambda a: a.segment((5, 5), label=0), "1 to 255"),
        (lambda a: a.segment(), "Mark the structure"),
        (lambda a: a.move_vertex((1, 1), (2, 2)), "no outline on frame 0"),
        (lambda a: a.track(), "one frame first"),
        (lambda a: a.paint(np.ones((3, 3))), "shape"),
        (lambda a: a.import_outlines([None]), "no outline to import"),
        (lambda a: a.calibrate(frame_time=-1), "positive"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(blank, call, message):
    with pytest.raises(us.InputError, match=message):
        call(blank)
    assert blank.is_blank


def test_tracking_that_was_cancelled_gives_no_numbers(blank, beating):
    blank.import_outline(beating.mask[0])
    job = blank.tracking_job()
    job.apply_steps(list(job.steps))
    assert "not finished" in blank.results().problem


def test_a_prior_set_from_the_console_is_not_saved_as_the_built_in_one(blank, beating):
    blank.choices.prior, blank.choices.prior_name = us.ventricle_prior(), BUILT_IN
    assert blank.snapshot().settings["built_in_prior"]
    blank.choices.prior = us.train_prior(beating.mask[2:4])
    assert not blank.snapshot().settings["built_in_prior"]
