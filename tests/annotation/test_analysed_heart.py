"""A heart analysis in a reading: corrections, stated facts, and reopening."""

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.annotation.comparing import compare_readings
from napari_usseg.base.steps import finish
from napari_usseg.speckle import phantoms


def volume(reading, frame):
    """By the plain formula, on the outline that is shown."""
    return us.lv_volume(reading[1, frame].outline, spacing=1.02)


def first_ef(reading):
    return next(row["ef_pct"] for row in reading.results().beats if not row["problem"])


def test_the_reading_holds_what_the_function_gives(heart):
    direct = us.analyse_heart(heart.source.frames, 1.02, 0.033333, view="4CH")
    assert heart.results().summary == pytest.approx(direct.summary, abs=0.01)
    assert [each.name for each in heart.structures.values()] == ["cavity", "myocardium", "atrium"]
    for label in (1, 2, 3):
        assert us.dice(heart.labels(9) == label, direct.labels_at(9) == label) > 0.97
    assert us.dice(heart.region(2, 9).to_mask((240, 320)), direct.labels_at(9) == 2) > 0.97


def test_correcting_es_outward_lowers_the_ef_to_that_of_the_outlines(heart):
    before, records = heart.results(), dict(heart.records)
    ed, es = before.phases[0]
    contour = heart[1, es].contour
    heart.draw(contour + (0, 0.13) * (contour - contour.mean(axis=0)), frame=es)
    rise = volume(heart, es) / us.lv_volume(contour, spacing=1.02)
    ef = next(row["ef_pct"] for row in before.beats if not row["problem"])
    assert first_ef(heart) == pytest.approx(100 - (100 - ef) * rise, abs=1.5)
    assert first_ef(heart) < ef - 6
    for row in heart.results().frames[ed : es + 4]:
        assert row["volume_ml"] == pytest.approx(volume(heart, row["frame"]), rel=0.04)
    assert heart.provenance()["edited_frames"] == [es]
    heart.undo()
    assert heart.records == records
    assert heart.results().summary == before.summary


def test_a_drag_moves_the_next_frames_and_the_wall_with_its_refit(heart, widen):
    _, es = heart.results().phases[0]
    before, seen = dict(heart.records), []
    heart.changed.connect(lambda: seen.append(heart[1, es + 1] is before[1, es + 1]))
    pin = widen(heart, es)
    assert seen == [True, False]  # the edit, and its refit
    assert heart[1, es].outline.nearest_path([pin])[1] < 1e-9
    assert heart[1, es + 1].outline.nearest_path([pin])[1] < 2
    assert heart[2, es].outline.area() > before[2, es].outline.area() + 5
    heart.clear(1, es)
    assert all(np.allclose(heart[key].contour, before[key].contour) for key in before)


def test_paint_over_the_wall_widens_the_cavity_and_leaves_the_wall_whole(heart):
    before = heart.labels(9)
    row = int(np.argwhere(before == 1)[:, 0].mean())
    col = np.flatnonzero(before[row] == 1).max()
    after = before.copy()
    after[row - 3 : row + 3, col - 2 : col + 5] = 1
    area = heart[1, 10].outline.area()
    for job in heart.paint_labels(9, before, after):
        job.run()
    assert heart[1, 9].outline.to_mask(after.shape)[after != before].all()
    assert heart[1, 10].outline.area() > area + 10
    assert heart[2, 9].outline.is_polygon
    assert not heart[2, 9].keyframe


@pytest.mark.parametrize("which", [0, 1])
def test_a_hinge_goes_where_it_is_dragged_and_lengthens_the_axis(heart, which):
    ed, _ = heart.results().phases[0]
    hinges, axis = heart.hinges(ed), heart.results().frames[ed]["long_axis_mm"]
    next_hinges = heart.hinges(ed + 1)
    heart.drag(hinges[which], hinges[which] + (6, 0), frame=ed)
    hinges[which] += 6, 0
    np.testing.assert_allclose(heart.hinges(ed), hinges, atol=0.7)
    assert heart.results().frames[ed]["long_axis_mm"] == pytest.approx(axis + 3, abs=1)
    assert heart.hinges(ed + 1)[which, 0] > next_hinges[which, 0] + 3


@pytest.mark.parametrize("which", [0, 1])
def test_moving_a_hinge_keeps_a_correction_of_the_wall_beside_it(heart, which):
    hinge, contour = heart.hinges(9)[which], heart[1, 9].contour
    start = contour[np.hypot(*(contour - hinge + (12, 0)).T).argmin()]
    heart.drag(start, pin := np.add(start, (0, 3)), frame=9)
    heart.move_hinge(hinge, end := hinge + 4, frame=9)
    assert heart[1, 9].outline.nearest_path(np.array([pin, end]))[1].max() < 0.01
    assert (heart[1, 9].pins == pin).all(axis=1).any()


def test_a_stray_click_changes_nothing(heart):
    records = dict(heart.records)
    with pytest.raises(us.InputError, match="outlined already"):
        heart.segment((150, 100), frame=9)
    assert heart.records == records
    heart.segment(heart[1, 9].contour.mean(axis=0), frame=9, replace=True)
    assert [key for key, record in heart.records.items() if record.keyframe] == [(1, 9)]


def test_a_keyframe_that_is_no_cavity_takes_the_numbers_away(heart):
    heart.import_outline(heart.region(2, 9), 1, 9)
    assert heart.results().summary["ef_pct"] is None
    assert "Frame 9" in heart.results().problem


def test_a_beat_stays_left_out_through_corrections_and_comes_back_by_undo(heart, widen):
    first, second = (row for row in heart.results().beats if not row["problem"])
    heart.leave_out(first["beat"])
    assert heart.results().summary["ef_pct"] == second["ef_pct"]
    widen(heart, first["es_frame"])
    assert heart.results().left_out == {first["beat"]}
    heart.undo()
    heart.undo()
    assert heart.results().summary["beats_used"] == 2


def test_a_moved_phase_is_measured_there(heart):
    (ed, es), other = heart.results().phases
    heart.move_phase("es", es - 4)
    results = heart.results()
    assert results.phases == [(ed, es - 4), other]
    assert results.beats[0]["esv_ml"] == pytest.approx(results.frames[es - 4]["volume_ml"])


class Unreadable:
    def __getitem__(self, index):
        raise AssertionError("A frame was read.")


def test_reopening_gives_the_same_numbers_and_corrections_without_the_model(
    exam, heart, widen, patient, tmp_path
):
    ed, es = heart.results().phases[0]
    widen(heart, es)
    heart.move_hinge(hinge := heart.hinges(ed)[0], hinge + 3, ed)
    heart.leave_out(heart.results().beats[-1]["beat"])
    heart.set_structure(3, name="LA", colour="#123456")
    heart.add_caliper([(10, 10), (13, 14)], 2)
    heart.calibrate(0.9, how="a line of 50 mm")
    exam.describe(patient="J. R.", height_cm=170, weight_kg=60)
    exam.save(tmp_path / "a.usstudy")
    assert [path.name for path in tmp_path.iterdir()] == ["a.usstudy"]

    back = us.Exam.open(tmp_path / "a.usstudy", map(us.read, patient[0].iterdir()))
    reading = back.scans[0]
    object.__setattr__(reading.source, "frames", Unreadable())
    assert (back.summary, back.patient) == (exam.summary, "J. R.")
    assert reading.results().beats == heart.results().beats
    assert reading.provenance() == heart.provenance()
    assert reading.provenance()["scale_source"] == "a line of 50 mm"
    assert reading.caliper_rows() == [{"frame": 2, "length_mm": pytest.approx(4.5)}]
    assert (reading.structure(3).name, reading.prior_for(3).value) == ("LA", 3)
    assert reading.prior_for(1).learned is us.heart_prior().learned
    for each in (reading, heart):
        each.draw(each[1, es].contour + np.array([0, 2]), 1, es)
    assert reading.outlines(2) == heart.outlines(2)
    assert reading.results().summary == heart.results().summary


def test_an_edit_made_while_the_analysis_runs_is_kept(heart, widen):
    job = heart.analysis_job()
    evidence = finish(job.steps)
    pin = widen(heart, 9)
    heart.set_structure(1, name="LV")
    edited = heart[1, 9]
    job.apply(evidence)
    assert (heart[1, 9], heart.structure(1).name) == (edited, "LV")
    assert heart[1, 10].outline.nearest_path([pin])[1] < 3


def test_the_first_correction_keeps_the_model_s_reading_for_comparison(exam, heart, widen):
    before = heart.results()
    for _, es in before.phases:
        widen(heart, es)
    own, model = exam.readings_of(heart)
    assert (own, model.observer, exam.scans[0]) == (heart, "model", heart)
    assert model.results().summary == before.summary
    comparison = compare_readings(model, own)
    dices = [us.dice(model.labels(f) == 1, own.labels(f) == 1) for f in range(53)]
    assert comparison.overlap[0]["dice"] == pytest.approx(np.mean(dices), abs=0.003)
    (ef,) = (row for row in comparison.differences if row["measurement"] == "ef_pct")
    assert ef["difference"] == own.results().summary["ef_pct"] - before.summary["ef_pct"] < -1
    with pytest.raises(us.InputError, match="same scan"):
        compare_readings(*exam.scans)


def test_an_imported_reading_stands_beside_the_user_s(exam, heart, widen):
    labels = np.array([heart.labels(frame) for frame in range(53)])
    automatic = heart.results().summary
    widen(heart, heart.results().phases[0][1])
    corrected = heart.results().summary
    imported = exam.import_reading(heart, labels)
    assert exam.scans[0] is imported
    for name in ("ef_pct", "edv_ml", "mass_g", "atrial_volume_ml"):
        assert imported.results().summary[name] == pytest.approx(automatic[name], rel=0.05)
    exam.choose(heart)
    assert exam.scans[0].results().summary == corrected
    with pytest.raises(us.InputError, match="shape"):
        exam.import_reading(heart, labels[1:])


def test_two_imported_frames_need_their_phases_and_none_is_filled_in(exam, heart):
    ed, es = heart.results().phases[0]
    ef = first_ef(heart)
    heart.import_outlines({frame: heart.labels(frame) == 1 for frame in (ed, es)})
    assert list(heart.outlines(1)) == [ed, es]
    assert "state the frames" in heart.results().problem
    heart.set_phases((ed, es))
    assert heart.results().phases == [(ed, es)]
    assert first_ef(heart) == pytest.approx(ef, abs=2)
    assert first_ef(exam.readings_of(heart)[1]) == ef


def test_the_myocardium_gives_no_ef(exam, heart):
    with pytest.raises(us.InputError, match="no ventricle"):
        heart.set_structure(2, measure="ventricle")
    walls = np.array([heart.labels(frame) == 2 for frame in range(53)])
    results = exam.import_reading(heart, walls).results()
    assert results.summary["ef_pct"] is None
    assert "label of the cavity" in results.problem or "pieces" in results.problem


def test_another_organ_gives_no_ef():
    exam = us.Exam()
    reading = exam.add(phantoms.pulsing_vessel(frames=16, size=128).image)
    assert exam.analyse()["ef_pct"] is None
    assert "No left ventricle" in exam.summary["problem"]
    assert not reading.records


@pytest.mark.parametrize("frames", [1, 4])
def test_looking_for_a_heart_where_there_is_none_spoils_nothing(frames):
    disc = np.hypot(*np.mgrid[-48:48, -48:48]) < 20
    image = np.random.default_rng(0).rayleigh(np.where(disc, 10.0, 60.0))
    exam = us.Exam()
    reading = exam.add(np.array([image] * frames) if frames > 1 else image)
    assert "No left ventricle" in reading.analyse("heart").problem
    area = reading.analyse("structure", (48, 48)).summary["mean_area_px2"]
    assert area == pytest.approx(disc.sum(), rel=0.15)
    assert (exam.readings, list(reading.structures)) == ([reading], [1])
    with pytest.raises(us.InputError, match="No left ventricle"):
        reading.analyse("heart")
    assert exam.summary["mean_area_px2"] == area


def test_two_readings_of_a_scan_never_share_a_name(exam, heart):
    assert [exam.copy_reading(heart, "Bo").observer for _ in range(3)] == ["Bo", "Bo 2", "Bo 3"]
