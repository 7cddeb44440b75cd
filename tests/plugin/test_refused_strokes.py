"""Strokes whose refit fails or is dropped. The mask must stay the outline that is measured."""

import numpy as np
import pytest

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.painting import INSIDE, OUTSIDE
from napari_usseg.plugin.display.job_queue import JobQueue

BLANK = np.zeros((100, 100), np.uint8)
DAB = BLANK.copy()
DAB[48:53, 68:76] = INSIDE
STROKES = {"dab": DAB, "all": BLANK + OUTSIDE}


@pytest.mark.parametrize("end", ["wait", "cancel", "undo and redo"])
@pytest.mark.parametrize("strokes", [["dab"], ["all"], ["dab", "all"], ["all", "all"]])
def test_only_strokes_that_the_outline_obeys_stay(qtbot, strokes, end):
    radius = np.hypot(*(np.indices(BLANK.shape) - 50))
    reading = Annotation(np.random.default_rng(0).rayleigh(np.where(radius < 20, 15, 80)))
    reading.import_outline(radius < 20)
    queue, errors = JobQueue(), []
    queue.failed.connect(errors.append)
    reading.interrupted.connect(lambda keys: queue.cancel(reading, keys))
    for name in strokes:
        queue.submit_all(reading.paint_strokes(reading.key(), BLANK, STROKES[name]))
    if end == "cancel":
        queue.cancel()
    elif end != "wait":
        reading.undo()
        reading.redo()
    qtbot.waitUntil(lambda: not queue.runner.busy, timeout=60_000)
    mask = reading[1, 0].outline.to_mask(BLANK.shape)
    np.testing.assert_array_equal(reading.labels(), mask)
    assert mask[50, 50] and mask[50, 75] == ("dab" in strokes)
    assert len(errors) == strokes.count("all")
