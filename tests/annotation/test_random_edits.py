"""Any run of edits leaves numbers that reopening repeats, and is undone exactly."""

from contextlib import suppress

import numpy as np
import pytest

import napari_usseg as us


def edit_at_random(reading, rng):
    label = int(rng.choice(list(reading.structures)))
    frame = int(rng.integers(reading.source.frame_count))
    outline = reading[label, frame].outline
    point = np.array([60.0, 60.0]) if outline is None else rng.choice(outline.vertices)
    end = point + rng.normal(0, rng.choice([3, 25]), 2)
    stroke = np.hypot(*(np.indices(reading.source.frame_shape).T - end).T) < 4
    operations = [
        lambda: reading.drag(point, end, label, frame),
        lambda: reading.delete_vertex(point, label, frame),
        lambda: reading.paint(stroke, None, label, frame),
        lambda: reading.paint(None, stroke, label, frame),
        lambda: reading.draw(point + rng.normal(0, 20, (4, 2)), label, frame),
        lambda: reading.draw(us.Outline.pair(point, end), label, frame),
        lambda: reading.move_hinge(point, end, frame),
        lambda: reading.segment(pins=[end], label=label, frame=frame),
        lambda: reading.clear(label, frame),
        lambda: reading.set_keyframe(True, label, frame),
        lambda: reading.move_phase(str(rng.choice(["ed", "es"])), frame),
        lambda: reading.leave_out(1),
    ]
    with suppress(us.InputError):
        rng.choice(operations)()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["heart", "ventricle", "vessel", "other"])
def test_random_edits(heart, beating, tmp_path, kind, seed):
    reading, rng = heart, np.random.default_rng(seed)
    if kind != "heart":
        reading = us.Annotation(beating.image)
        reading.set_structure(measure=kind)
        reading.import_outline(beating.mask[0])
        reading.analyse("structure")
    exam, history = us.Exam([reading]), []
    for _ in range(6):
        before = dict(reading.records), reading.results().summary, reading.revision
        edit_at_random(reading, rng)
        history += [before[:2]] * (reading.revision != before[2])
        assert exam.summary["problem"] or exam.summary["beats_used"]
    exam.save(tmp_path / "a.usstudy")
    assert us.Exam.open(tmp_path / "a.usstudy", [reading.source]).summary == exam.summary
    for expected in reversed(history):
        reading.undo()
        assert (reading.records, reading.results().summary) == expected
