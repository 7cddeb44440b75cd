"""Carry the walls from each keyframe to the frames on both sides of it."""

from collections.abc import Mapping

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.freezes import FrameChanges
from napari_usseg.workflow.vessel.interface import interface_offsets
from napari_usseg.workflow.vessel.keyframes import WallKeyframe
from napari_usseg.workflow.vessel.tracker import WallTracker
from napari_usseg.workflow.vessel.walls import lumen_contour

_INTERFACE_FRAMES = 64  # spread over the cine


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
    is_found = keyframes[indices[0]].given is None
    stride = cine.count // _INTERFACE_FRAMES + 1
    done, total = 0, cine.count + indices[-1] - indices[0] - len(indices) + 1
    for before, index, after in zip(
        [-1, *indices], indices, [*indices[1:], cine.count], strict=False
    ):
        model, frame = keyframes[index].model, cine.read(index)
        tracker = WallTracker(frame, model)
        gradients = [tracker.wall_gradients(frame, tracker.rest)]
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
                    if is_found and other % stride == 0:
                        gradients.append(tracker.wall_gradients(picture, pose))
                done += 1
                yield Step("Following the walls", done / total, contour, other)
    lost = (weights == 0) | changes.frozen(cine.count)
    lost[[index for index, key in keyframes.items() if key.given]] = False
    sums /= np.where(lost, np.nan, weights)[:, None, None, None]
    if is_found:
        # One frame's speckle shifts the interface, which the mean of many frames shows better.
        outward = model.outward(interface_offsets(gradients, tracker.step))
        sums += model.vertices(model.moved(tracker.rest) + outward - model.points)
    return sums
