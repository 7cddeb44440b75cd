"""Tracking on CAMUS half cycles from the expert's outline, and drift over ten phantom beats.

    python benchmarks/tracking.py DATA [--prior ventricle.usprior]

DATA/cine holds `<patient>_<view>_half_sequence.nii.gz` and the `_gt` file of each. There are only
nine, with no published split. The settings were chosen on patients 1 to 3, so patients 4 and 5 are
the check; the unlabelled pydicom-data cine and the phantoms also shaped the settings.

The given frame is left out of every mean. The labels' areas fall almost linearly from the first
frame to the last, so the frames between look interpolated: the last frame is the firmer figure.
"""

import time
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import SimpleITK as sitk
from arguments import parser_for
from report import table
from scipy import ndimage
from threadpoolctl import threadpool_limits

import napari_usseg as us
from napari_usseg.geometry.contours import resample
from napari_usseg.geometry.masks import rasterise, trace
from napari_usseg.speckle.phantoms import beating_ventricle

TUNED_ON = ("patient0001", "patient0002", "patient0003")


@dataclass(frozen=True)
class Case:
    patient: str
    frames: np.ndarray
    labels: np.ndarray
    spacing: tuple[float, float]

    @cached_property
    def masks(self) -> np.ndarray:
        return self.labels == 1


def load(data: Path) -> list[Case]:
    cases = []
    for path in sorted((data / "cine").glob("*_sequence.nii.gz")):
        image = sitk.ReadImage(path)
        labels = sitk.ReadImage(path.with_name(path.name.replace(".nii", "_gt.nii")))
        frames = sitk.GetArrayFromImage(image).astype(np.uint8)
        labels = sitk.GetArrayFromImage(labels)
        cases.append(Case(path.name.split("_")[0], frames, labels, image.GetSpacing()[1::-1]))
    return cases


def standing_still(frames, mask, spacing):
    return [mask] * len(frames)


def dis_flow(frames, mask, spacing):
    """OpenCV's DIS optical flow, medium preset, carrying the outline from frame to frame."""
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    contour, masks = resample(trace(mask), 100), [mask]
    for before, after in pairwise(frames):
        flow = dis.calc(before, after, None)
        moves = [ndimage.map_coordinates(flow[..., axis], contour.T, order=1) for axis in (1, 0)]
        contour = contour + np.transpose(moves)
        masks.append(rasterise(contour, mask.shape))
    return masks


def ours(frames, mask, spacing, **options):
    return us.track(frames, mask, spacing=spacing, **options).masks


def score(tracker, case: Case, order: int) -> tuple[float, float, float]:
    """The mean Dice, the last frame's Dice, and the CPU milliseconds per frame."""
    frames, truth = case.frames[::order], case.masks[::order]
    start = time.process_time()
    masks = tracker(frames, truth[0], case.spacing)
    cost = 1000 * (time.process_time() - start) / (len(frames) - 1)
    dice = [us.dice(found, true) for found, true in zip(masks, truth, strict=True)]
    return np.mean(dice[1:]), dice[-1], cost


def mean_dice(scores: np.ndarray) -> str:
    return "{:.3f} / {:.3f}".format(*scores.mean(axis=0))


def real_cines(trackers: dict, cases: list[Case]) -> None:
    tuned = np.array([case.patient in TUNED_ON for case in cases])
    costs, rows = {}, []
    for name, tracker in trackers.items():
        tracker(cases[0].frames[:3], cases[0].masks[0], cases[0].spacing)  # compile and load
        forward, backward = (
            np.array([score(tracker, case, order) for case in cases]) for order in (1, -1)
        )
        groups = (forward, forward[tuned], forward[~tuned], backward)
        dice = [mean_dice(group) for group in groups]
        costs[name] = cost = np.mean([forward[:, 2], backward[:, 2]])
        speed = [f"{cost:.1f}", f"{costs['DIS'] / cost:.1f}"] if "DIS" in costs else ["", ""]
        rows.append([name, *dice, *speed])
    groups = ["all", "patients 1-3", "the others", "all, backward"]
    table("Dice, mean / last frame", ["", *groups, "CPU ms a frame", "DIS / this"], rows)


def other_structures(trackers: dict, cases: list[Case]) -> None:
    tuned = np.array([case.patient in TUNED_ON for case in cases])
    rows = []
    for structure, value in (("myocardium, a horseshoe", 2), ("atrium", 3)):
        chosen = [replace(case, labels=case.labels == value) for case in cases]
        for name in ("standing still", "DIS", "default"):
            scores = np.array([score(trackers[name], case, 1) for case in chosen])
            rows.append([structure, name, mean_dice(scores[tuned]), mean_dice(scores[~tuned])])
    table("Other structures: Dice, mean / last frame", ["", "", "patients 1-3", "the others"], rows)


def spoiled_frames(cases: list[Case]) -> None:
    rng = np.random.default_rng(0)
    faults = {
        "blank": lambda frame, other: 0 * frame,
        "noise": lambda frame, other: rng.rayleigh(50, frame.shape),
        "moved by 30 pixels": lambda frame, other: np.roll(frame, 30, axis=1),
        "another patient": lambda frame, other: cv2.resize(other, frame.shape[::-1]),
    }
    rows = []
    for name, spoil in faults.items():
        flagged, others, dice = 0, 0, []
        for index, case in enumerate(cases):
            frames = list(case.frames)
            frames[8] = spoil(frames[8], cases[index - len(cases) // 2].frames[0])
            tracked = us.track(frames, case.masks[0], spacing=case.spacing)
            flagged += tracked.lost[8]
            others += np.delete(tracked.lost, 8).sum()
            dice.append(us.dice(tracked.mask(-1), case.masks[-1]))
        rows.append([name, f"{flagged} of {len(cases)}", others, np.mean(dice)])
    header = ["", "flagged as lost", "other frames flagged", "last-frame Dice"]
    table("One frame of each cine spoiled", header, rows)


def ten_beats(trackers: dict) -> None:
    phantom = beating_ventricle(frames=301, beats=301 / 30)
    true_areas = phantom.mask.sum(axis=(1, 2))
    rows = []
    for name, tracker in trackers.items():
        masks = tracker(phantom.image, phantom.mask[0], phantom.spacing)
        errors = np.sum(masks, axis=(1, 2)) / true_areas - 1
        dice = us.dice(masks[-1], phantom.mask[-1])
        rows.append([name, f"{errors[-1]:+.1%}", f"{np.abs(errors).max():.1%}", dice])
    header = ["", "area error at the end", "largest area error", "Dice at the end"]
    table("Ten beats of the phantom, 30 frames each", header, rows)


def main() -> None:
    arguments = parser_for(__doc__, "data", "--prior").parse_args()
    trackers = {
        "standing still": standing_still,
        "DIS": dis_flow,
        "snake, naive": partial(ours, method="naive"),
        "snake, multiscale": partial(ours, method="multiscale"),
        "default": ours,
    }
    with_prior = {}
    if arguments.prior:
        with_prior["default with the prior"] = partial(ours, prior=us.load_prior(arguments.prior))
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        cases = load(arguments.data)
        real_cines(trackers | with_prior, cases)
        other_structures(trackers, cases)
        spoiled_frames(cases)
        ten_beats(trackers)


if __name__ == "__main__":
    main()
