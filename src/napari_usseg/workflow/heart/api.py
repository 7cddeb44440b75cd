"""From an apical cine to the outlines of the left heart and its measurements."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import check_mask
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps, finish, portion
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, FramesLike, MaskLike, SpacingLike
from napari_usseg.measure.exam import biplane_summary
from napari_usseg.measure.tables import Row
from napari_usseg.prior.bundled import heart_prior
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.heart.analysis import Evidence, HeartAnalysis, Phases
from napari_usseg.workflow.heart.corrections import Corrections, Keyframes, Pins, spread_in_time
from napari_usseg.workflow.heart.observations import Starts, find_starts, fit_frames, observe
from napari_usseg.workflow.heart.smoothing import is_linked, smooth
from napari_usseg.workflow.task import check_prior
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.reference import LOST_BELOW

_SEARCHING = 0.1  # of the progress bar
_HOPELESS = 2.4  # times the expected loss of a doubtful outline, as other views and organs have it
_LEAST_SEEN = 0.25  # the share of frames on which a heart must be recognised
_SURE_RUN, _SURE = 8, 0.8  # or this many in a row, with this presence
_HALF_GAIN = 0.15  # of presence, by which half of the screen must beat the whole


def analyse_heart(
    frames: FramesLike,
    spacing: SpacingLike = None,
    frame_time: ArrayLike | None = None,
    prior: Prior | None = None,
    phases: Phases | None = None,
    *,
    keyframes: Keyframes | None = None,
    pins: Pins | None = None,
    view: str | None = None,
    valid: MaskLike | None = None,
) -> HeartAnalysis:
    """Outline the left ventricle, its wall and the atrium on every frame, and measure each beat.

    Parameters
    ----------
    frames : (frames, rows, cols) or (frames, rows, cols, 3 or 4) array, or a sequence of frames
        An apical four- or two-chamber view. It may be lazy, such as `Scan.data`.
    spacing : (row_mm, col_mm) or one number, optional
        Without it, volumes are in cubic pixels. EF and strain do not need it.
    frame_time : float or (frames,) array, optional
        Seconds between frames, or the time of each. The heart rate needs it.
    prior : Prior, optional
        `heart_prior()` by default. Your own needs images in training, and the cavity first.
    phases : (ED, ES) frames, or several such pairs, optional
        States the beats. Two stills and half a cycle give no EF without it.
    keyframes : mapping of frame to outline, optional
        Corrected frames, which come back unchanged while the frames around them follow. Each is
        the cavity's mask or contour, a label image, or a mapping of structure name to outline.
    pins : mapping of frame to (n, 2) points, optional
        Points that the cavity's border passes through; or a mapping of structure name to points.
    view : "4CH" or "2CH", optional
        In place of the view that the model recognises. It names the strain's segments.
    valid : (rows, cols) mask, optional
        False where the frames are no evidence.

    Returns
    -------
    HeartAnalysis
        `.summary`, `.beats`, `.labels` and more.
    """
    return finish(heart_steps(**locals()))


def heart_steps(
    frames: FramesLike,
    spacing: SpacingLike = None,
    frame_time: ArrayLike | None = None,
    prior: Prior | None = None,
    phases: Phases | None = None,
    *,
    keyframes: Keyframes | None = None,
    pins: Pins | None = None,
    view: str | None = None,
    valid: MaskLike | None = None,
) -> Steps[HeartAnalysis]:
    """`analyse_heart` as a generator of steps. Each frame's step holds a first outline of it."""
    prior = _checked_prior(prior)
    cine = Cine(frames, 0, spacing, valid)
    if frame_time is not None:
        times_of(frame_time, cine.count)
    corrections = Corrections.checked(keyframes, pins, cine, prior)
    given = corrections.contours.get(0, {})
    starts = yield from portion(find_starts(cine, prior, given), 0, _SEARCHING / 2)
    if starts.presence < _SURE and not given:
        looking = _in_either_half(frames, cine, valid, prior, max(starts.presence, 0.5))
        cine, starts = (yield from portion(looking, _SEARCHING / 2, _SEARCHING)) or (cine, starts)
    seen = yield from portion(observe(cine, prior, starts), _SEARCHING, 1)
    appearance = prior.locator.appearance
    presence = np.array([appearance.presence(fit) for fit in seen.fits])
    losses = np.array([fit.expected_loss(0) for fit in seen.fits]) / appearance.calibration.loss
    presence /= 1 + (losses / _HOPELESS) ** 7
    smoothed = smooth(seen, presence)
    lost = (smoothed.support < LOST_BELOW) | seen.frozen
    own = np.array([appearance.confidence(fit, 0) for fit in seen.fits])
    confidence = np.where(lost, 0, np.minimum(own, 2 * smoothed.agreement))
    classes = np.average([fit.classes for fit in seen.fits], axis=0, weights=presence + 1e-9)
    is_heart = _shows_a_heart(presence)
    evidence = Evidence(cine, prior, seen, smoothed.sets, confidence, lost, classes, is_heart)
    analysis = HeartAnalysis(evidence, Corrections({}, {}), spacing, frame_time, phases, view)
    if phases is not None and appearance.is_paired:
        evidence = replace(evidence, sets=_with_paired_phases(evidence, analysis.beats))
    analysis = replace(analysis, _evidence=evidence, _corrections=corrections)
    _ = analysis.measurements  # here, where a caller expects to wait
    return analysis


def biplane(four_chamber: HeartAnalysis, two_chamber: HeartAnalysis) -> Row:
    """Biplane volumes, ejection fraction, mass and strain from two views of one heart.

    Each view's usable beats are averaged. If the views cannot be combined, every value is None and
    "problem" says why.
    """
    if not isinstance(four_chamber, HeartAnalysis) or not isinstance(two_chamber, HeartAnalysis):
        raise InputError("Both views must be results of analyse_heart.")
    return biplane_summary(four_chamber.measurements, two_chamber.measurements)


def _in_either_half(
    frames: FramesLike, cine: Cine, valid: MaskLike | None, prior: Prior, whole: float
) -> Steps[tuple[Cine, Starts] | None]:
    """The left half of a split screen, or else the right, if it shows a heart more surely."""
    first = cine.first
    middle = (first.sector[:, 1].min() + first.sector[:, 1].max()) / 2
    left = np.broadcast_to(np.arange(first.shape[1]) < middle, first.shape)
    for side, half in enumerate((left, ~left)):
        if not (half := half if valid is None else half & check_mask(valid)).any():
            continue
        pane = Cine(frames, 0, first.scale, half)
        starts = yield from portion(find_starts(pane, prior, {}), side / 2, (side + 1) / 2)
        # A chamber that the split cuts is part of one picture.
        columns = starts.field.pixels(starts.sets)[..., 1]
        if starts.presence > whole + _HALF_GAIN and ((columns < middle) != side).all():
            return pane, starts
    return None


def _shows_a_heart(presence: Array) -> bool:
    in_a_row = np.convolve(presence >= _SURE, np.ones(_SURE_RUN)).max()
    return bool(np.mean(presence >= LOST_BELOW) >= _LEAST_SEEN or in_a_row == _SURE_RUN)


def _checked_prior(prior: Prior | None) -> Prior:
    check_prior(prior)
    prior = replace(prior or heart_prior(), chosen=0)
    if not prior.has_appearance or not prior.has_base_plane:
        raise InputError(
            "The prior must be trained with images, and its first structure must be a ventricle's "
            "cavity. Leave it out to use the bundled heart model."
        )
    return prior


def _with_paired_phases(evidence: Evidence, beats: list[Row]) -> Array:
    """The outline sets with each beat's ED and ES outlined again, each seeing the other.

    This is for stills. Where speckle links the two, its motion joins them better.
    """
    seen, sets = evidence.seen, evidence.sets
    changes: dict[int, Array] = {}
    for beat in beats:
        pair = [beat["ed_frame"], beat["es_frame"]]
        if not beat["problem"] and not is_linked(seen, min(pair), max(pair)):
            frames = [evidence.cine.read(index) for index in pair]
            fits = fit_frames(evidence.prior, seen.field, frames, sets[pair], paired=True)
            changes |= {i: fit.outlines - sets[i] for i, fit in zip(pair, fits, strict=True)}
    return sets + spread_in_time(changes, sets) if changes else sets
