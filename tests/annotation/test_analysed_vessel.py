"""A vessel, and a single tracked structure, in a reading."""

from dataclasses import replace

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.base.steps import finish


def diameters(reading):
    return np.array([row["diameter_mm"] for row in reading.results().frames])


@pytest.fixture(scope="module", params=["longitudinal", "transverse"])
def analysed(request):
    rows, cols = np.mgrid[-48:48, -48:48]
    distance = np.abs(rows) if request.param == "longitudinal" else np.hypot(rows, cols)
    beyond = distance - (15 - np.cos(np.arange(48) * np.pi / 7))[:, None, None]
    echo = 10 + 35 * (1 + np.tanh(beyond)) + 110 * np.exp(-((beyond / 2 - 1) ** 2))
    cine = (echo * np.random.default_rng(0).uniform(0.8, 1.2, echo.shape)).astype(np.uint8)
    point = 48, 48
    reading = us.Annotation(us.Scan(cine, spacing=(0.1, 0.1), frame_time=0.05))
    reading.analyse("vessel", point)
    return reading, us.analyse_vessel(cine, point, 0.1, 0.05)


@pytest.fixture
def vessel(analysed):
    copy = us.Annotation(analysed[0].source)
    copy.adopt(analysed[0].records, analysed[0].state)
    return copy


def widened(reading, frame, pixels):
    """The first wall moved outward, and by how many pixels that widens the lumen."""
    outline = reading[1, frame].outline
    if not outline.closed:
        away = outline.contour - reading[2, frame].contour
        return outline.transformed(offset=pixels * away.mean(0) / np.hypot(*away.mean(0))), pixels
    scale = 1 + pixels / np.sqrt(4 * outline.area() / np.pi)
    return outline.transformed(scale, (1 - scale) * outline.contour.mean(axis=0)), pixels


def test_the_reading_holds_what_the_function_gives(analysed):
    reading, direct = analysed
    np.testing.assert_allclose(diameters(reading), direct.diameter, rtol=1e-4)
    assert reading.results().view == direct.view
    row = us.Exam([reading]).summary
    assert (row["method"], row["beats_used"]) == ("vessel", direct.summary["beats_used"])


def test_a_drag_reaches_the_other_frames_as_drawing_its_result_does(vessel):
    before, start = diameters(vessel), vessel[1, 20].contour[5]
    vessel.drag(start, widened(vessel, 20, 6)[0].contour[5], 1, 20)
    dragged, outline = diameters(vessel), vessel[1, 20].outline
    vessel.undo()
    vessel.draw(outline, 1, 20)
    np.testing.assert_allclose(dragged, diameters(vessel))
    assert (dragged > before).all()


def test_a_corrected_wall_holds_on_every_frame_and_fakes_no_dilation(vessel, tmp_path):
    us.Exam([vessel]).save(tmp_path / "a.usstudy")
    (reading,) = us.Exam.open(tmp_path / "a.usstudy", [vessel.source]).readings
    outline, pixels = widened(reading, 20, 3)
    reading.draw(outline, 1, 20)
    np.testing.assert_allclose(diameters(reading), diameters(vessel) + 0.1 * pixels, atol=0.02)
    reading.analyse("vessel")
    assert reading[1, 20].outline == outline
    assert diameters(reading)[20] == pytest.approx(diameters(vessel)[20] + 0.1 * pixels, abs=0.02)


def test_a_wall_edited_while_the_analysis_runs_is_kept(vessel):
    before, job = diameters(vessel), vessel.analysis_job("vessel")
    outline, pixels = widened(vessel, 5, 3)
    vessel.draw(outline, 1, 5)
    job.apply(finish(job.steps))
    assert vessel[1, 5].outline == outline
    np.testing.assert_allclose(diameters(vessel), before + 0.1 * pixels, atol=0.02)


def test_a_beat_is_left_out_of_the_means(vessel):
    first, *others = (row for row in vessel.results().beats if not row["problem"])
    vessel.leave_out(first["beat"])
    summary = vessel.results().summary
    assert summary["beats_used"] == len(others)
    assert summary["distension_pct"] == pytest.approx(
        np.mean([r["distension_pct"] for r in others])
    )


@pytest.mark.parametrize("measure", ["other", "ventricle"])
def test_a_beat_with_a_lost_frame_gives_no_numbers(beating, measure):
    reading = us.Annotation(beating.image)
    reading.set_structure(measure=measure)
    reading.import_outline(beating.mask[0])
    ((ed, _),) = reading.analyse("structure").phases
    assert ("ef_pct" in reading.results().summary) == (measure == "ventricle")
    reading.commit({reading.key(1, ed + 1): replace(reading[1, ed + 1], lost=True)})
    results = reading.results()
    assert (results.summary.get("fac_pct"), results.summary.get("ef_pct")) == (None, None)
    assert "lost" in results.problem
    assert results.doubtful == [ed + 1]


@pytest.mark.parametrize("lost", [True, False])
def test_mending_one_stray_frame_does_not_push_its_neighbours_away(beating, lost):
    reading = us.Annotation(beating.image)
    reading.import_outline(beating.mask[0])
    reading.track()
    good, areas = reading[1, 5], [each.area() for each in reading.outlines(1).values()]
    points = 1.6 * good.tracked_points - 0.6 * good.tracked_points.mean(axis=0)
    stray = replace(good, outline=us.Outline.region(points), tracked_points=points, lost=lost)
    reading.commit({reading.key(1, 5): stray})
    reading.draw(good.outline, frame=5)
    assert [each.area() for each in reading.outlines(1).values()] == pytest.approx(areas, rel=0.08)
    assert reading.results().problem is None
