"""From an apical cine to the outlines of the left heart and its measurements."""

from dataclasses import replace

from numpy.typing import ArrayLike

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps, finish, portion
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, FramesLike, MaskLike, SpacingLike
from napari_usseg.measure.beats import Phases, checked_phases
from napari_usseg.measure.exam import biplane_summary
from napari_usseg.measure.strain import WALLS
from napari_usseg.measure.tables import Row
from napari_usseg.prior.bundled import heart_prior
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.heart.analysis import HeartAnalysis
from napari_usseg.workflow.heart.corrections import Corrections, Keyframes, Pins, spread_in_time
from napari_usseg.workflow.heart.evidence import SURE, Evidence
from napari_usseg.workflow.heart.fitting import fit_pair
from napari_usseg.workflow.heart.observations import observe
from napari_usseg.workflow.heart.starts import find_in_either_half, find_starts
from napari_usseg.workflow.task import check_prior
from napari_usseg.workflow.tracking.cine import Cine

_SEARCHING = 0.1  # of the progress bar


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
    analysis = finish(heart_steps(**locals()))
    _ = analysis.measurements  # here, where a caller expects to wait
    return analysis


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
    """`analyse_heart` as a generator of steps. A step may hold a first outline of a frame.

    The result is measured when its numbers are first asked for.
    """
    prior = _checked_prior(prior)
    cine = Cine(frames, 0, spacing, valid)
    if frame_time is not None:
        times_of(frame_time, cine.count)
    if view is not None:
        check_choice(view, WALLS, "view")
    stated = checked_phases(phases, cine.count)
    corrections = Corrections.checked(keyframes, pins, cine, prior)
    given = corrections.contours.get(0, {})
    starts = yield from portion(find_starts(cine, prior, given), 0, _SEARCHING / 2)
    if starts.presence < SURE and not given:
        looking = find_in_either_half(frames, cine, valid, prior, starts.presence)
        cine, starts = (yield from portion(looking, _SEARCHING / 2, _SEARCHING)) or (cine, starts)
    fits, seen = yield from portion(observe(cine, prior, starts), _SEARCHING, 1)
    evidence = Evidence.of(cine, prior, fits, seen)
    if stated and evidence.is_heart and prior.locator.appearance.is_paired:
        evidence = replace(evidence, sets=_with_paired_phases(evidence, stated))
    return HeartAnalysis(evidence, corrections, spacing, frame_time, stated, view)


def biplane(four_chamber: HeartAnalysis, two_chamber: HeartAnalysis) -> Row:
    """Biplane volumes, ejection fraction, mass and strain from two views of one heart.

    Each view's usable beats are averaged. If the views cannot be combined, every value is None and
    "problem" says why.
    """
    if not isinstance(four_chamber, HeartAnalysis) or not isinstance(two_chamber, HeartAnalysis):
        raise InputError("Both views must be results of analyse_heart.")
    return biplane_summary(four_chamber.measurements, two_chamber.measurements)


def _checked_prior(prior: Prior | None) -> Prior:
    check_prior(prior)
    prior = prior or heart_prior()
    prior = replace(prior, chosen=0) if prior.chosen else prior
    if not prior.has_appearance or not prior.has_base_plane:
        raise InputError(
            "The prior must be trained with images, and its first structure must be a ventricle's "
            "cavity. Leave it out to use the bundled heart model."
        )
    return prior


def _with_paired_phases(evidence: Evidence, phases: list[list[int]]) -> Array:
    """The outline sets with each beat's ED and ES outlined again, each seeing the other.

    This is for stills. Where speckle links the two, its motion joins them better.
    """
    seen, sets = evidence.seen, evidence.sets
    changes: dict[int, Array] = {}
    for pair in phases:
        first, last = sorted(pair)
        if first < last and not (evidence.lost[pair].any() or seen.is_linked(first, last)):
            frames = [evidence.cine.read(index) for index in pair]
            fits = fit_pair(evidence.prior, seen.field, frames, sets[pair])
            changes |= {i: fit.outlines - sets[i] for i, fit in zip(pair, fits, strict=True)}
    return sets + spread_in_time(changes, sets) if changes else sets
