"""Vessels from one click: `python benchmarks/vessel.py [DATA] [--only PART ...]`.

DATA holds `brachial.mov` and the labelled still sets. The phantom parts need no data.
"""

import itertools
import pickle
import time
import timeit
from pathlib import Path

import datasets
import numpy as np
from arguments import parser_for
from report import table
from scipy import ndimage

import napari_usseg as us
from napari_usseg.image.frame import Frame
from napari_usseg.measure.vessel import measure_vessel
from napari_usseg.speckle.phantoms import ArteryCine
from napari_usseg.workflow.vessel.finding import longitudinal_lumen

PHANTOMS = {
    "40 px lumen, 3 px wall": {},
    "tilted 45 degrees": {"tilt": 45},
    "2 px wall": {"wall": 2, "blur": 1},
    "6 px wall, blur 1.5 px": {"wall": 6, "blur": 1.5},
    "14 px lumen": {"lumen": 14},
    "90 px lumen": {"lumen": 90},
    "drift 40 px": {"drift": 40},
    "colour flow": {"colour": True},
    "transverse": {"view": "transverse"},
    "transverse, colour flow": {"view": "transverse", "colour": True},
}
GREY_MAPS = {
    "as recorded": lambda levels: levels,
    "gamma 0.5": lambda levels: levels**0.5,
    "gamma 2": lambda levels: levels**2,
    "gamma 3": lambda levels: levels**3,
    "gain 4, saturated": lambda levels: 4 * levels,
    "darkest 15% cut off": lambda levels: levels - 0.15,
}
BRACHIAL_CLICKS = [
    (200, 70),
    (215, 120),
    (232, 250),
    (250, 250),
    (270, 250),
    (265, 350),
    (290, 480),
]


class Timed:
    """Frames that add up the CPU time spent on making them."""

    def __init__(self, frames):
        self.frames, self.shape, self.seconds = frames, frames.shape, 0.0

    def __getitem__(self, index):
        start = time.process_time()
        frame = self.frames[index]
        self.seconds += time.process_time() - start
        return frame


def caliper(frame, point) -> float:
    """The naive baseline: the dark run down the click's column, below half the walls' level."""
    row, col = np.rint(point).astype(int)
    grey = np.ma.filled(frame, 0).astype(float)
    if grey.ndim == 3:
        grey = grey.min(axis=2)
    profile = ndimage.gaussian_filter1d(grey[:, max(col - 4, 0) : col + 5].mean(axis=1), 1)
    sides = profile[row::-1], profile[row:]
    return float(sum(np.argmax(side > side.max() / 2) for side in sides) - 1)


def phantoms(_):
    def rows():
        for name, settings in PHANTOMS.items():
            errors, naive = [], []
            for seed in range(10, 13):
                cine = ArteryCine(150, frame_time=0.1, seed=seed, **settings)
                frames = np.array(list(cine))
                errors.append(us.analyse_vessel(frames, cine.centre()).diameter - cine.diameter)
                naive.append([caliper(frame, cine.centre()) for frame in frames] - cine.diameter)
            lost = f"{np.isnan(errors).mean():.0%}"
            yield name, np.nanmean(np.abs(errors)), np.nanmean(errors), lost, np.abs(naive).mean()

    table("Phantoms, pixels", ["phantom", "mean error", "bias", "lost", "caliper"], rows())


def dilation(_):
    def rows():
        for view in ("longitudinal", "transverse"):
            cine = ArteryCine(18_000, view=view, dilation=0.06, release=360, drift=20, seed=10)
            us.analyse_vessel([cine[0]], cine.centre())
            frames, start = Timed(cine), time.process_time()
            vessel = us.analyse_vessel(frames, cine.centre(), None, 1 / 30, (0, 60), release=360)
            speed = 600 / (time.process_time() - start - frames.seconds)
            found = [vessel.summary[name] for name in ("fmd_pct", "time_to_peak_s", "beats_used")]
            error = np.nanmean(np.abs(vessel.diameter - cine.diameter))
            yield view, *found, error, f"{speed:.0f}x", f"{len(pickle.dumps(vessel)) / 1e6:.0f} MB"

    header = ["view", "FMD, %", "time to peak, s", "beats", "mean error, px", "speed", "result"]
    table("Ten minutes: 6% after 50 s, 600 beats", header, rows())


def brachial(data):
    scan = us.read(data / "brachial.mov")
    seconds = timeit.repeat(
        lambda: us.analyse_vessel(us.read(scan.path).data, BRACHIAL_CLICKS[0]),
        timer=time.process_time,
        number=1,
        repeat=5,
    )
    speed = scan.frame_count * scan.frame_time / np.median(seconds)
    frames = scan.data[:]
    ours = [us.analyse_vessel(frames, click).diameter for click in BRACHIAL_CLICKS]
    naive = [np.array([caliper(frame, click) for frame in frames]) for click in BRACHIAL_CLICKS]

    def row(name, curves):
        means = np.mean(curves, axis=1)
        pulses = [len(measure_vessel(curve).beats) for curve in curves]
        ranges = f"{means.min():.1f} to {means.max():.1f}", f"{min(pulses)} to {max(pulses)}"
        return name, *ranges, np.corrcoef(curves).min()

    header = ["method", "mean diameter, px", "pulses", "lowest correlation"]
    table("Brachial artery", header, [row("analyse_vessel", ours), row("caliper", naive)])
    print(f"\nFrom the file: {speed:.1f}x faster than it plays")


def lumen(data):
    """`us.segment` from a grid of clicks, against the walls that `analyse_vessel` follows."""
    frames = us.read(data / "brachial.mov").data[:35]
    walls, shares = us.analyse_vessel(frames, (250, 250)).walls, []
    rows, cols = np.indices(frames.shape[1:])
    for index in (0, 8, 20):
        fits = (np.polyfit(*wall.contour.T[::-1], 2) for wall in walls[index])
        near, far = (np.polyval(fit, cols[0]) for fit in fits)
        inside = (rows > near - 4) & (rows < far + 4)
        for col, depth in itertools.product(range(50, 500, 40), (0.15, 0.5, 0.85)):
            click = near[col] + depth * (far[col] - near[col]), col
            shares.append(inside[us.segment(frames[index], click).mask].mean())
    found = f"{np.sum(np.array(shares) > 0.95)} of {len(shares)}", min(shares)
    table("Brachial artery, us.segment", ["clicks with 95% in the lumen", "least share"], [found])


def grey_maps(data):
    frames = us.read(data / "brachial.mov").data[:35]

    def rows():
        for name, mapping in GREY_MAPS.items():
            levels = np.uint8(255 * mapping(np.arange(256) / 255).clip(0, 1) + 0.5)
            mapped = np.ma.MaskedArray(levels[frames.data], frames.mask)
            means = [np.nanmean(us.analyse_vessel(mapped, at).diameter) for at in BRACHIAL_CLICKS]
            naive = [caliper(mapped[8], click) for click in BRACHIAL_CLICKS]
            yield name, *(f"{np.min(each):.1f} to {np.max(each):.1f}" for each in (means, naive))

    table("Brachial artery, first beat, px", ["grey map", "analyse_vessel", "caliper"], rows())


def carotid(data):
    cases = datasets.load(data, "carotid", "val")
    true = np.array([2 * np.sqrt(case.mask.sum() / np.pi) for case in cases])
    clicks = [(case.image, case.prompts["click"]["point"]) for case in cases]
    found = [us.analyse_vessel([image], click) for image, click in clicks]
    blind = [2 * np.sqrt(c.mask.sum() / np.pi) for c in datasets.load(data, "carotid", "train")]
    guesses = {
        "analyse_vessel": np.array([vessel.diameter[0] for vessel in found]),
        "caliper": np.array([caliper(*click) for click in clicks]),
        "mean of train": np.mean(blind),
    }
    errors = {name: 100 * (guess / true - 1) for name, guess in guesses.items()}
    rows = [(name, np.nanmean(np.abs(each)), np.nanmean(each)) for name, each in errors.items()]
    table("Transverse carotid stills, val", ["method", "mean error, %", "bias, %"], rows)
    print(f"\nTransverse: {sum(vessel.view == 'transverse' for vessel in found)} of {len(found)}")


def recognition(data):
    def rows():
        for name in ("ventricle", "breast", "head", "carotid"):
            cases, start = datasets.load(data, name, "val"), time.process_time()
            clicks = [(Frame(c.image), np.array(c.prompts["click"]["point"])) for c in cases]
            taken = sum(longitudinal_lumen(*click) is not None for click in clicks)
            yield name, f"{taken} of {len(cases)}", 1e3 * (time.process_time() - start) / len(cases)

    longitudinal_lumen(Frame(ArteryCine()[0]), ArteryCine().centre())
    table("Clicks taken for a long vessel, val", ["set", "taken", "ms"], rows())


if __name__ == "__main__":
    every = phantoms, dilation, brachial, lumen, grey_maps, carotid, recognition
    parts = {part.__name__: part for part in every}
    parser = parser_for(__doc__, sections=parts)
    parser.add_argument("data", type=Path, nargs="?")
    arguments = parser.parse_args()
    for name in arguments.only or list(parts)[: None if arguments.data else 2]:
        parts[name](arguments.data)
