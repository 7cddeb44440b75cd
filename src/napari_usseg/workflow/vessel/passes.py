"""Carry the walls from each keyframe to the frames on both sides of it."""

from collections.abc import Mapping

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.freezes import FrameChanges
from napari_usseg.workflow.vessel.interface import deblurred_edge
from napari_usseg.workflow.vessel.keyframes import WallKeyframe
from napari_usseg.workflow.vessel.tracker import WallTracker
from napari_usseg.workflow.vessel.walls import lumen_contour


def follow_walls(cine: Cine, keyframes: Mapping[int, WallKeyframe]) -> Steps[Array]:
    """The isotropic walls of every frame, NaN where they are lost or the picture is frozen.

    `keyframes` are in order. A frame between two of them takes the walls from both, weighted by
    how near each is.
    """
    indices, aspect = list(keyframes), cine.first.aspect
    first = keyframes[indices[0]].model
    changes = FrameChanges(cine.first, first.points / aspect)
    sums = np.zeros((cine.count, *first.vertices(first.points).shape), dtype=np.float32)
    weights = np.zeros(cine.count, dtype=np.float32)
    done, total = 0, cine.count + indices[-1] - indices[0] - len(indices) + 1
    for before, index, after in zip(
        [-1, *indices], indices, [*indices[1:], cine.count], strict=False
    ):
        model, frame = keyframes[index].model, cine.read(index)
        tracker = WallTracker(frame, model)
        sums[index], weights[index] = model.vertices(model.points), 1
        for end, way in ((before, -1), (after, 1)):
            tracker.rewind()
            changes.add(index, frame)
            for other in range(index + way, end, way):
                changes.add(other, picture := cine.read(other))
                contour = None
                if (pose := tracker.follow(picture)) is not None:
                    walls = model.vertices(model.moved(pose - tracker.rest))
                    weight = (end - other) / (end - index) if end in keyframes else 1
                    sums[other] += weight * walls
                    weights[other] += weight
                    contour = lumen_contour(walls) / aspect
                done += 1
                yield Step("Following the walls", done / total, contour, other)
    lost = (weights == 0) | changes.frozen(cine.count)
    lost[[index for index, key in keyframes.items() if key.given]] = False
    sums /= np.where(lost, np.nan, weights)[:, None, None, None]
    if keyframes[index].given is None:
        # One frame's speckle shifts the interface, which the mean of all frames shows better.
        interface = model.moved(tracker.rest) + tracker.to_interface(deblurred_edge)
        sums += model.vertices(interface - model.points)
    return sums
