import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pydicom.data import get_testdata_file
from scipy import ndimage

import napari_usseg as us
from napari_usseg.geometry.contours import centroid
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.measure.heart import measure_heart
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.measure.tables import beat_rows, frame_rows
from napari_usseg.prior.bundled import FOLDER
from napari_usseg.speckle import phantoms
from napari_usseg.workflow.heart.api import heart_steps
from napari_usseg.workflow.heart.fitting import distances
from napari_usseg.workflow.heart.smoothing import solve_chain
from napari_usseg.workflow.heart.stored import decode_evidence, encode_evidence


@pytest.fixture(scope="module")
def known():
    """Two whole beats, with end-diastole on frames 5 and 30, and a weak mid septum."""
    return phantoms.beating_heart(55, 288, 2.2, start=0.8, strain=(-20, -4, -20, -20, -20, -20))


@pytest.fixture(scope="module")
def heart(known):
    return us.analyse_heart(known.image, known.spacing, known.frame_time)


@cache
def real():
    scan = us.read(get_testdata_file("color3d_jpeg_baseline.dcm"))
    frames = [scan.data[index] for index in range(scan.frame_count)]
    return scan, frames, us.analyse_heart(frames, scan.spacing, scan.frame_time)


def test_a_phantom_is_measured_as_its_true_outlines_are(known, heart):
    outlines = HeartOutlines(known.endocardium, known.epicardium, known.atrium)
    truth, found = measure_heart(outlines, known.spacing, known.frame_time).summary, heart.summary
    assert found["problem"] is None and found["beats_used"] == 2 and heart.view == "4CH"
    assert found["ef_pct"] == pytest.approx(truth["ef_pct"], abs=5)
    assert found["strain_pct"] == pytest.approx(truth["strain_pct"], abs=3)
    assert found["heart_rate_bpm"] == pytest.approx(60, abs=3)
    assert found["edv_ml"] == pytest.approx(truth["edv_ml"], rel=0.2)
    segments = {
        name: value for name, value in found.items() if name.count("_") == 3 and "strain" in name
    }
    assert len(segments) == 6 and max(segments, key=segments.get) == "strain_mid_inferoseptal_pct"
    for value, least in ((1, 0.9), (2, 0.75), (3, 0.8)):
        scores = [
            us.dice(a == value, b == value) for a, b in zip(heart.labels, known.labels, strict=True)
        ]
        assert np.mean(scores) > least


def test_a_mirror_image_names_the_same_weak_segment(known):
    summary = us.analyse_heart(known.image[:, :, ::-1], known.spacing).summary
    assert summary["strain_mid_inferoseptal_pct"] > summary["strain_mid_anterolateral_pct"] + 6


def test_no_frame_of_a_scanners_cine_runs_into_the_atrium():
    heart = real()[2]
    assert heart.summary["beats_used"] >= 3 and not heart.lost.any() and heart.view == "4CH"
    assert 50 < heart.summary["ef_pct"] < 70
    # The base never moves by more than about a fifth of the long axis; the atrium would add half.
    lengths = np.array([row["long_axis_mm"] for row in heart.frames])
    assert lengths.max() < 1.45 * lengths.min() and np.abs(np.diff(lengths)).max() < 8


@pytest.mark.parametrize("change", ["from frame 35", "mirrored"])
def test_the_start_and_the_mirror_change_no_beat(change):
    scan, frames, whole = real()
    first = 35 if change == "from frame 35" else 0
    clip = frames[first:] if first else [frame[:, ::-1] for frame in frames]
    beats = us.analyse_heart(clip, scan.spacing, scan.frame_time).beats
    assert len(beats) >= 3
    for beat in beats:
        twin = min(whole.beats, key=lambda row: abs(row["es_frame"] - beat["es_frame"] - first))
        assert beat["ef_pct"] == pytest.approx(twin["ef_pct"], abs=3)


@pytest.mark.parametrize("spoil", ["blank", "noise", "shifted"])
def test_one_bad_frame_is_lost_and_moves_nothing(known, heart, spoil):
    frames = known.image.copy()
    noise = np.random.default_rng(0).rayleigh(40, frames[10].shape)
    frames[10] = {"blank": 0, "noise": noise, "shifted": np.roll(frames[10], 40, axis=1)}[spoil]
    spoiled = us.analyse_heart(frames, known.spacing, known.frame_time)
    assert np.flatnonzero(spoiled.lost).tolist() == [10]
    others = [us.dice(spoiled.labels[i] == 1, heart.labels[i] == 1) for i in range(55) if i != 10]
    assert min(others) > 0.97
    first, second = spoiled.beats
    assert first["ef_pct"] is None and "10" in first["problem"]
    assert spoiled.summary["ef_pct"] == second["ef_pct"]
    assert second["ef_pct"] == pytest.approx(heart.beats[1]["ef_pct"], abs=0.5)


@pytest.mark.parametrize("ending", ["cut", "blank", "frozen"])
def test_part_of_a_contraction_gives_a_reason_and_no_number(known, ending):
    start = known.image[5:11]
    rest = {"cut": start[:0], "blank": 0 * known.image[:12], "frozen": start[[-1] * 12]}[ending]
    summary = us.analyse_heart(np.concatenate([start, rest]), known.spacing).summary
    assert summary["ef_pct"] is None and summary["problem"].endswith(".")


@pytest.mark.parametrize("chosen", [slice(5, 16), [5, 15], [15, 5]], ids=str)
def test_half_a_cycle_and_two_stills_count_when_their_phases_are_stated(known, heart, chosen):
    frames = known.image[chosen]
    assert us.analyse_heart(frames).summary["ef_pct"] is None
    phases = (1, 0) if chosen == [15, 5] else (0, len(frames) - 1)
    summary = us.analyse_heart(frames, phases=phases).summary
    assert summary["ef_pct"] == pytest.approx(heart.summary["ef_pct"], abs=4)
    assert "edv_px3" in summary and "mass_g" not in summary


def test_other_organs_give_no_ejection_fraction():
    artery = phantoms.vessel(192).image
    fetus = us.read(get_testdata_file("OBXXXX1A.dcm")).data
    for image in (artery, phantoms.three_lobes(192)[0], fetus):
        summary = us.analyse_heart([image, np.roll(image, 3, axis=0)], phases=(0, 1)).summary
        assert summary["ef_pct"] is None and "apical view" in summary["problem"]


def test_an_outward_correction_of_end_systole_reaches_its_neighbours(known, heart):
    beat = heart.beats[0]
    es, contour = beat["es_frame"], heart.contours_at(beat["es_frame"])["cavity"]
    wider = centroid(contour) + (contour - centroid(contour)) * (1, 1.15)
    for corrected in (
        heart.corrected({es: wider}),
        us.analyse_heart(known.image, known.spacing, keyframes={es: wider}),
    ):
        assert np.array_equal(corrected.contours_at(es)["cavity"], wider)
        assert corrected.beats[0]["esv_ml"] == pytest.approx(1.15**2 * beat["esv_ml"], rel=0.04)
        assert corrected.beats[0]["edv_ml"] == pytest.approx(beat["edv_ml"], rel=0.01)
        assert corrected.beats[1]["ef_pct"] == pytest.approx(heart.beats[1]["ef_pct"], abs=0.5)
        widths = [np.ptp(each.contours_at(es)["myocardium"][:, 1]) for each in (heart, corrected)]
        assert widths[1] - widths[0] > 0.1 * np.ptp(contour[:, 1])


def test_pins_and_label_images_steer_any_structure(known, heart):
    roof = max(heart.contours_at(15)["atrium"], key=lambda point: point[0]) + np.array([9, 0])
    pinned = heart.corrected(pins={15: {"atrium": [roof]}})
    assert (pinned.contours_at(15)["atrium"] == roof).all(axis=1).any()
    assert pinned.beats[0]["atrial_volume_ml"] > heart.beats[0]["atrial_volume_ml"]
    given = heart.corrected({5: known.labels[5]})
    for value in (1, 2, 3):
        assert us.dice(given.labels_at(5) == value, known.labels[5] == value) > 0.98
    with pytest.raises(us.InputError, match="Frame 5"):
        heart.corrected({5: known.labels[5] == 2})


def test_an_atrium_that_the_scan_cuts_off_has_a_reason_and_no_volume(known, heart):
    depth = int(known.atrium[15, :, 0].max()) - 15
    summary = us.analyse_heart(known.image[[5, 15], :depth], known.spacing, phases=(0, 1)).summary
    assert summary["ef_pct"] > 0 and summary["atrial_volume_ml"] is None
    assert "roof" in summary["atrial_problem"] and heart.summary["atrial_problem"] is None


def test_the_bundled_model_is_small_and_names_its_terms():
    assert "non-commercial" in us.heart_prior().terms
    assert (FOLDER / "heart.usprior").stat().st_size < 5e6


@pytest.mark.parametrize("value", [2, 3])
def test_a_label_image_of_one_structure_corrects_that_structure(known, heart, value):
    given = heart.corrected({5: known.labels[5] * (known.labels[5] == value)})
    assert us.dice(given.labels_at(5) == value, known.labels[5] == value) > 0.97
    assert us.dice(given.labels_at(5) == 1, known.labels[5] == 1) > 0.9


def test_a_horseshoe_that_the_cavity_does_not_reach_takes_the_cavity_along(known, heart):
    wider = ndimage.affine_transform(known.labels[5], [1, 0.8], [0, 0.2 * 144], order=0)
    given = heart.corrected({5: {"myocardium": wider == 2}}).labels_at(5)
    assert us.dice(given == 2, wider == 2) > 0.97 and us.dice(given == 1, wider == 1) > 0.95
    assert us.dice(given == 3, wider == 3) > 0.7


def test_another_chamber_given_as_the_cavity_gives_no_ejection_fraction(known, heart):
    contour = heart.contours_at(15)["cavity"]
    elsewhere = centroid(known.atrium[15]) + 0.6 * (contour - centroid(contour))
    summary = heart.corrected({15: elsewhere}).stating((5, 15)).summary
    assert summary["ef_pct"] is None and "different chambers" in summary["problem"]


@pytest.mark.parametrize(
    "part", [np.s_[20:25], np.s_[18:26], np.s_[32:37], np.s_[26:40], np.s_[44:53]]
)
def test_part_of_a_beat_played_again_and_again_gives_no_ejection_fraction(part):
    summary = us.analyse_heart(real()[1][part] * 3).summary
    assert summary["ef_pct"] is None and "played again" in summary["problem"]


@pytest.mark.parametrize("screen", ["mostly blank", "split"])
def test_a_beat_is_found_on_a_screen_that_shows_more(screen):
    scan, frames, whole = real()
    clip = [np.asarray(frame)[:, 130:530] for frame in frames[15:38]]
    if screen == "split":
        clip = [np.hstack([frame, clip[0]]) for frame in clip]
    else:
        clip += [0 * clip[0]] * 80
    beat = us.analyse_heart(clip, scan.spacing).beats[0]
    assert beat["ef_pct"] == pytest.approx(whole.beats[0]["ef_pct"], abs=3)
    assert beat["edv_ml"] == pytest.approx(whole.beats[0]["edv_ml"], rel=0.05)


def test_beats_can_be_left_out_and_one_view_is_not_biplane(heart):
    assert heart.without([1]).summary["ef_pct"] == heart.beats[1]["ef_pct"]
    assert us.biplane(heart, heart)["ef_pct"] is None


def test_two_views_give_biplane_values(known, heart):
    other = us.analyse_heart(known.image[1:], known.spacing, view="2CH")
    both = us.biplane(heart, other)
    assert both["ef_pct"] == pytest.approx(heart.summary["ef_pct"], abs=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"prior": us.ventricle_prior()}, "trained with images"),
        ({"phases": (0, 9)}, "frame 9"),
        ({"phases": (0, 1, 2)}, "two frames"),
        ({"phases": (0, 1.5)}, "frame 1.5"),
        ({"frame_time": -1}, "frame time"),
        ({"view": "PLAX"}, "view"),
        ({"pins": {0: {"aorta": [(5, 5)]}}}, "no structure 'aorta'"),
        ({"keyframes": {7: None}}, "from 0 to 2"),
    ],
)
def test_bad_input_names_its_cause(known, arguments, cause):
    with pytest.raises(us.InputError, match=cause):
        us.analyse_heart(known.image[:3], **arguments)


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_the_banded_solution_is_the_least_squares_one(count):
    rng = np.random.default_rng(count)
    values, steps = (rng.normal(size=(n, 2, 2)) @ (1, 1j) for n in (count, count - 1))
    weights = [rng.uniform(0.1, 3, (max(count - order, 0), 2)) for order in range(3)]
    found = solve_chain(values, weights[0], steps, *weights[1:])
    for point in range(2):
        rows = np.vstack([np.diff(np.eye(count), order, axis=0) for order in range(3)])
        wanted = np.r_[values[:, point], steps[:, point], np.zeros(max(count - 2, 0))]
        root = np.sqrt(np.concatenate([each[:, point] for each in weights]))
        assert np.allclose(found[:, point], np.linalg.lstsq(root[:, None] * rows, root * wanted)[0])


def forward_and_back(frames):
    return [*frames, *frames[-2::-1]]


@pytest.mark.parametrize("part", [np.s_[20:25], np.s_[18:26], np.s_[20:28], np.s_[31:36]], ids=str)
@pytest.mark.parametrize("saved", ["as it is", "with the turn twice", "noisy", "three times"])
def test_part_of_a_beat_played_forward_and_back_gives_no_ejection_fraction(part, saved):
    frames = real()[1][part]
    clip = np.array(forward_and_back(frames))
    clip = {
        "with the turn twice": frames + frames[::-1],
        "noisy": clip + np.random.default_rng(0).normal(0, 1.5, clip.shape) * (clip > 0),
        "three times": [*clip[:-1]] * 3,
    }.get(saved, clip)
    summary = us.analyse_heart(clip).summary
    assert summary["ef_pct"] is None and "state the frames" in summary["problem"]


def test_a_whole_contraction_played_forward_and_back_has_its_fraction_and_no_rate():
    scan, frames, whole = real()
    clip = forward_and_back(frames[20:32])[:-1] * 2
    summary = us.analyse_heart(clip, scan.spacing, scan.frame_time).summary
    assert summary["ef_pct"] == pytest.approx(whole.beats[0]["ef_pct"], abs=3)
    assert summary["heart_rate_bpm"] is None


def test_a_reversal_is_kept_with_the_evidence_and_known_to_tracking():
    clip = forward_and_back(real()[1][20:28])
    heart = us.analyse_heart(clip)
    content = json.loads(json.dumps(encode_evidence(heart.evidence)))
    stored = decode_evidence(content, heart.prior, len(clip), clip[0].shape)
    assert stored.seen.breaks == {7: "reversal"}
    assert "forward and back at frame 7" in heart.summary["problem"]
    assert heart.stating((0, 7)).summary["ef_pct"] > 0
    for start in (0, 7):
        tracked = us.track(clip, heart.labels_at(start) == 1, start)
        (beat,) = beat_rows(frame_rows(tracked, structure="ventricle"))
        assert not tracked.lost.any() and "forward and back at frame 7" in beat["problem"]


@pytest.mark.parametrize("measure", ["ventricle", "other"])
def test_a_reversal_is_known_to_a_tracked_and_saved_reading(measure, tmp_path):
    scan, exam = us.Scan(np.array(forward_and_back(real()[1][20:28]))), us.Exam()
    reading = exam.add(scan)
    reading.draw(real()[2].contours_at(20)["cavity"])
    reading.set_structure(measure=measure)
    reading.track()
    exam.save(path := tmp_path / "exam.usstudy")
    for each in (reading, us.Exam.open(path, [scan]).scans[0]):
        assert "forward and back at frame 7" in each.results().problem


def test_a_looped_beat_keeps_its_fraction():
    frames, whole = real()[1:]
    summary = us.analyse_heart(frames[48:77] * 2).summary
    assert summary["beats_used"] == 2
    assert summary["ef_pct"] == pytest.approx(whole.beats[1]["ef_pct"], abs=3)


def test_the_beat_in_which_the_plane_moves_gives_no_atrial_volume():
    heart = real()[2]
    first, second, *others = heart.beats
    assert second["ef_pct"] and second["atrial_volume_ml"] is None
    assert "plane moved" in second["atrial_problem"]
    agreeing = [beat["atrial_volume_ml"] for beat in (first, *others)]
    assert heart.summary["atrial_volume_ml"] == pytest.approx(np.mean(agreeing))


def test_tracking_with_the_model_gives_the_same_beats_from_any_start():
    scan, frames, _ = real()
    prior, fractions = us.heart_prior(), []
    for start in (0, 35, 90):
        mask = us.segment(frames[start], spacing=scan.spacing, prior=prior).mask
        tracked = us.track(frames[:92], mask, start, scan.spacing, prior)
        beats = beat_rows(frame_rows(tracked, scan.spacing, structure="ventricle"))
        fractions.append([beat["ef_pct"] for beat in beats[:3]])
    assert np.ptp(fractions, axis=0).max() < 3.5


def test_half_a_cycle_has_the_volumes_of_its_end_frames_as_stills(known):
    half = us.analyse_heart(known.image[5:16], known.spacing, phases=(0, 10)).summary
    stills = us.analyse_heart(known.image[[5, 15]], known.spacing, phases=(0, 1)).summary
    for name in ("edv_ml", "esv_ml"):
        assert half[name] == pytest.approx(stills[name], rel=0.04)


def test_a_correction_measures_as_if_every_frame_were_measured_again(known, heart):
    contour = heart.contours_at(15)["cavity"]
    corrected = heart.corrected({15: centroid(contour) + 0.9 * (contour - centroid(contour))})
    again = measure_heart(corrected.outlines, known.spacing, known.frame_time)
    assert corrected.frames == again.frames and corrected.frames != heart.frames
    assert corrected.summary["ef_pct"] == again.summary["ef_pct"]
    assert np.array_equal(corrected.contours[35:], heart.contours[35:])


def test_an_outline_comes_before_a_long_cine_is_searched(known):
    step = next(heart_steps([*known.image] * 200))
    assert us.dice(rasterise(step.contour, (288, 288)), known.labels[step.frame] == 1) > 0.9


@pytest.mark.parametrize("shift", [0, 60])
def test_the_short_search_finds_what_all_starts_find(known, shift):
    locator = us.heart_prior().locator
    assert locator.short_search  # its limits were measured on these weights
    frame = Frame(np.roll(known.image[5], shift, axis=1), sector=Frame(known.image[5]).sector)
    prompts = us.heart_prior().orient(frame, Prompt("none", np.empty((0, 2))))
    short, full = (
        each.locate(frame, prompts)[1] for each in (locator, replace(locator, short_search=False))
    )
    assert distances(short.outlines, full.outlines) < 0.01
