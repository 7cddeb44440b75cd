"""The snake's accuracy and speed: `python benchmarks/snake.py DATA`."""

import argparse
from dataclasses import replace
from pathlib import Path

import datasets
import numpy as np
from peers import blind_ellipse, chan_vese, timed
from report import table
from scipy.ndimage import gaussian_filter

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.snake.multiscale import descend
from napari_usseg.speckle.phantoms import three_lobes
from napari_usseg.workflow.segmenters.snake import pose
from napari_usseg.workflow.task import Task

SEEDS = range(5)
REPEATS = 5
EQUAL_DICE = 0.005
VARIANTS = {
    "default": {},
    "eq. 2 as printed": {"printed_curvature": True},
    "eq. 4 as printed": {"printed_region": True},
    "descendants as printed": {"printed_projection": True},
    "ICE's two laws everywhere": {"laws": "global"},
    "Rayleigh": {"noise_model": "rayleigh"},
    "Loupas": {"noise_model": "loupas"},
    "no hold": {"hold": 0},
    "edge energy": {"energy": "edge"},
}


def snake(case, prompt, **options):
    return us.segment(
        case.image,
        spacing=case.spacing,
        method="snake",
        snake=us.SnakeOptions(**options),
        **case.prompts[prompt],
    ).mask


def mean_dice(masks, cases):
    return float(np.mean([us.dice(mask, c.mask) for mask, c in zip(masks, cases, strict=True)]))


def lobed_cases():
    prompts = {"click": {"point": (128, 128)}}
    return [datasets.Case("", "", *three_lobes(seed=seed), None, prompts) for seed in SEEDS]


def blind_disc(case, radius):
    """What a click gives with the image ignored: a disc of the set's median area."""
    centre = np.array(case.prompts["click"]["point"])
    return blind_ellipse(case.mask.shape, (centre - radius, centre + radius))


def accuracy(sets):
    rows = []
    for name, cases in sets.items():
        radius = np.sqrt(np.median([case.mask.sum() for case in cases]) / np.pi)
        for prompt in ("box", "click"):
            if prompt not in cases[0].prompts:
                continue
            snake(cases[0], prompt)
            masks, times = zip(*(timed(snake, case, prompt) for case in cases), strict=True)
            blind, peer = [blind_disc(case, radius) for case in cases], ["", "", ""]
            if prompt == "box":
                boxes = [(case.image, case.prompts["box"]["box"]) for case in cases]
                blind = [blind_ellipse(image.shape, box) for image, box in boxes]
                theirs, slow = zip(*(timed(chan_vese, *each) for each in boxes), strict=True)
                ratio = np.median(slow) / np.median(times)
                peer = [mean_dice(theirs, cases), f"{np.median(slow):.0f}", f"{ratio:.0f}x"]
            ours = [mean_dice(masks, cases), f"{np.median(times):.1f}"]
            rows.append([name, prompt, *ours, mean_dice(blind, cases), *peer])
    header = ["set", "prompt", "Dice", "ms", "blind Dice", "peer Dice", "peer ms", "speed-up"]
    table("The snake with its defaults, and morphological Chan-Vese", header, rows)


def variants(sets):
    prompts = {
        name: "box" if "box" in cases[0].prompts else "click" for name, cases in sets.items()
    }
    rows = []
    for label, options in VARIANTS.items():
        masks = {name: [snake(c, prompts[name], **options) for c in sets[name]] for name in sets}
        rows.append([label, *(mean_dice(masks[name], sets[name]) for name in sets)])
    table("Dice of each variant", ["variant", *(f"{n}, {p}" for n, p in prompts.items())], rows)


def minimise(problems, truth, options):
    """Mean Dice, and the milliseconds that the minimisation takes, pyramid included."""

    def run(problem):
        *_, finest = descend(problem.evidence, problem.start, options)
        return finest.nodes

    runs = [[timed(run, problem) for _ in range(REPEATS)] for problem in problems]
    found = [
        p.window.to_image(r[0][0].spline().points) for p, r in zip(problems, runs, strict=True)
    ]
    dice = np.mean([us.dice(rasterise(contour, truth.shape), truth) for contour in found])
    return float(dice), float(np.mean([min(ms for _, ms in each) for each in runs]))


def against_single_scale():
    """Both start from one circle, on the image's own pixels and with no hold, as in the paper."""
    rows = []
    for energy, size in ((energy, size) for energy in ("region", "edge") for size in (256, 512)):
        options = us.SnakeOptions(energy=energy, hold=0, resolution=1024)
        circle = ellipse_in(size * np.array([[0.23, 0.23], [0.77, 0.77]]), 16)
        problems = []
        for seed in SEEDS[:3]:
            image, truth = three_lobes(size, seed)
            if energy == "edge":  # like a radiograph: blurred, with additive noise
                noise = np.random.default_rng(seed).normal(0, 0.1, truth.shape)
                image = gaussian_filter(truth.astype(float), 1.5) + noise
            frame = Frame(image)
            task = Task(frame, make_prompt(frame.shape, frame.aspect, contour=circle))
            problems.append(pose(task, options))
        dice, time = minimise(problems, truth, options)
        # The paper's window of 8 points, widened until the baseline is as accurate.
        for reach in (4, 6, 8, 10):
            single = replace(options, levels=1, optimiser="dp", reach=reach)
            their_dice, their_time = minimise(problems, truth, single)
            if their_dice > dice - EQUAL_DICE:
                break
        ratio = f"{their_time / time:.1f}x" + ", DP worse" * (their_dice <= dice - EQUAL_DICE)
        theirs = [str(2 * reach), their_dice, f"{their_time:.1f}", ratio]
        rows.append([energy, str(size), dice, f"{time:.2f}", *theirs])
    header = ["energy", "size", "Dice", "ms", "DP window", "DP Dice", "DP ms", "speed-up"]
    table("Multiscale against single-scale dynamic programming", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--every", type=int, default=1, help="use every n-th case")
    arguments = parser.parse_args()
    sets = {"three lobes": lobed_cases()}
    for name in ("ventricle", "carotid", "head"):
        sets[name] = datasets.load(arguments.data, name, arguments.split, arguments.every)
    accuracy(sets)
    variants(sets)
    against_single_scale()


if __name__ == "__main__":
    main()
