"""Edits that contradict earlier ones. The mask must stay the outline that is measured."""

import numpy as np
import pytest

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.records import Key
from napari_usseg.base.errors import InputError
from napari_usseg.geometry.outline import Outline


def disc(centre, radius):
    return np.hypot(*(np.indices((200, 200)) - np.reshape(centre, (2, 1, 1)))) < radius


@pytest.fixture
def reading():
    reading = Annotation(np.random.default_rng(0).rayleigh(np.where(disc((100, 100), 40), 15, 80)))
    reading.segment((100, 100))
    return reading


def assert_mask_is_measured(reading):
    outline = reading[1, 0].outline
    assert np.count_nonzero(reading.labels() != outline.to_mask((200, 200))) < 10


@pytest.mark.parametrize("side", ["inside", "outside"])
def test_paint_releases_only_the_pin_that_it_covers(reading, side):
    reading.add_vertex((100, 143))
    reading.add_vertex((100, 57))
    reading.paint(**{side: disc((100, 143), 9)})
    assert reading[1, 0].pins.tolist() == [[100, 57]]
    assert_mask_is_measured(reading)


def test_a_pin_within_a_stroke_erases_only_the_paint_round_it(reading):
    reading.paint(inside=disc((100, 143), 12) | disc((100, 57), 6))
    reading.drag((100, 155), (100, 141))
    assert reading[1, 0].pins.tolist() == [[100, 141]]
    assert len(reading[1, 0].inside) == disc((100, 57), 6).sum()
    assert_mask_is_measured(reading)
    reading.undo()
    assert reading.labels()[100, 152]


def test_an_outline_that_is_moved_whole_leaves_no_paint_behind(reading):
    reading.paint(inside=disc((100, 143), 9))
    handles = reading.handles()
    reading.reshape(Key(1, 0), handles, {0: handles.contour - 30})
    assert_mask_is_measured(reading)


def test_a_painted_piece_can_be_deleted(reading):
    reading.paint(inside=disc((20, 20), 12))
    reading.delete_paths({Key(1, 0): {1}})
    assert not reading.labels()[:40, :40].any()


def test_a_refused_stroke_leaves_no_trace(reading):
    reading.add_vertex((100, 143))
    before = reading[1, 0]
    with pytest.raises(InputError, match="whole outline"):
        reading.paint(outside=disc((100, 100), 70))
    assert reading[1, 0] is before and not reading.can_redo
    assert_mask_is_measured(reading)
    reading.undo()
    assert not len(reading[1, 0].pins)


def test_a_late_refusal_keeps_the_steps_since(reading):
    before, blank = reading[1, 0], np.zeros((200, 200), np.uint8)
    (refit,) = reading.paint_strokes(Key(1, 0), blank, blank + 2)
    reading.add_caliper([(0, 0), (9, 9)])
    with pytest.raises(InputError, match="whole outline"):
        refit.run()
    assert reading[1, 0] is before and reading.calipers
    reading.undo()
    assert reading[1, 0] is before


def test_a_curve_takes_no_paint(reading):
    reading.paint(inside=disc((100, 143), 9))
    reading.draw(Outline.curve([(10, 10), (10, 50), (30, 90)]))
    with pytest.raises(InputError, match="no inside"):
        reading.paint(inside=disc((150, 50), 9))
    assert not reading.labels()[50:].any()
