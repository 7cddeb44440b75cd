"""Both papers' experiments, redone with their presets: `python benchmarks/papers.py DATA`.

With `--calibrate`, it prints the grid on the training ventricles from which the weights of
`VariationalOptions.paper()` were chosen.
"""

import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import datasets
import numpy as np
import tracking
from arguments import parser_for
from report import table
from scipy.ndimage import gaussian_filter
from variational import shape_prior

import napari_usseg as us
from napari_usseg.geometry.contours import centroid, corners_of, ellipse_in, radius_of, resample
from napari_usseg.geometry.masks import main_component, rasterise, trace
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.snake.paper import ml_start
from napari_usseg.speckle import phantoms
from napari_usseg.speckle.ice import scan_pixels
from napari_usseg.speckle.labelling import icm_labels
from napari_usseg.speckle.noise import NOISE_MODELS
from napari_usseg.workflow.segmenters.as_printed import snake_as_printed
from napari_usseg.workflow.segmenters.snake import snake_as_extended
from napari_usseg.workflow.task import Task

SEEDS = range(5)
PAPER = us.SnakeOptions.paper()
TABLE_1 = {"weight": 0.48, "shift": 24, "alpha_squared": (207, 9436)}
PRINTED_ORDER = 40
# Section 3: the largest beta and delta of each model, and gamma / delta as the shape step.
PRINTED_WEIGHTS = {
    "loupas": {"smoothness": 0.02, "shape_weight": 0.9, "shape_step": 0.05 / 0.9},
    "rayleigh": {"smoothness": 0.5, "shape_weight": 0.2, "shape_step": 1e-3 / 0.2},
    "gaussian": {"smoothness": 1.5, "shape_weight": 0.9, "shape_step": 0.05 / 0.9},
}


def phantom_case(image, mask, spacing=None):
    border = trace(mask)
    prompts = {"click": {"point": centroid(border)}, "box": {"box": corners_of(border)}}
    return datasets.Case("", "", image, mask, spacing, prompts)


def phantom_sets() -> dict[str, list]:
    lobes = [phantoms.three_lobes(seed=seed) for seed in SEEDS]
    mask, noise = lobes[0][1], [np.random.default_rng(seed) for seed in SEEDS]
    scales = np.sqrt(np.where(mask, *TABLE_1["alpha_squared"]))
    blurred = gaussian_filter(mask.astype(float), 1.5)
    hearts = [phantoms.ventricle(seed=seed, missing_wall=True) for seed in SEEDS]
    return {
        "three lobes": [phantom_case(*each) for each in lobes],
        "three lobes, Table 1's laws": [phantom_case(rng.rayleigh(scales), mask) for rng in noise],
        "radiograph phantom": [phantom_case(rng.normal(blurred, 0.1), mask) for rng in noise],
        "missing wall": [phantom_case(h.image, h.mask, h.spacing) for h in hearts],
    }


def mean_dice(cases, outline) -> float:
    """The mean Dice of the mask or contour `outline(case)`. A refusal scores 0."""
    total = 0.0
    for case in cases:
        with suppress(us.InputError):
            found = outline(case)
            mask = found if found.dtype == bool else rasterise(found, case.mask.shape)
            total += us.dice(mask, case.mask)
    return total / len(cases)


def segment_dice(cases, prompt: str, **arguments) -> float:
    return mean_dice(
        cases,
        lambda c: us.segment(c.image, spacing=c.spacing, **c.prompts[prompt], **arguments).mask,
    )


def blind_dice(cases, prior=None) -> float:
    """Dice of the ellipse in the box, or of the prior's outline for the box."""

    def blind(case):
        frame = Frame(case.image, case.spacing)
        box = make_prompt(frame.shape, frame.aspect, **case.prompts["box"])
        return ellipse_in(box.points) if prior is None else prior.blind(frame, box).contour

    return mean_dice(cases, blind)


def ice_table(real: dict) -> None:
    def drawn(seed):
        rng = np.random.default_rng(seed)
        dark = rng.random((256, 256)) < TABLE_1["weight"]
        scales = np.sqrt(np.where(dark, *TABLE_1["alpha_squared"]))
        return np.rint(TABLE_1["shift"] + rng.rayleigh(scales)).clip(0, 255).astype(np.uint8)

    def row(name, estimates):
        weight, shift, dark, bright = np.transpose(estimates)
        columns = zip((weight, shift, dark, bright, np.sqrt(bright / dark)), "20001", strict=True)
        return [name, *(f"{np.median(values):.{digits}f}" for values, digits in columns)]

    def estimated(images, mask=None):
        mixtures = [us.estimate_mixture(image, mask) for image in images]
        return [(each.weights[0], each.shift, *each.alpha_squared) for each in mixtures]

    rows = [
        row("Table 1", [(TABLE_1["weight"], TABLE_1["shift"], *TABLE_1["alpha_squared"])]),
        row("8-bit images drawn from it", estimated(map(drawn, SEEDS), np.ones((256, 256)))),
        *(row(name, estimated(case.image for case in cases)) for name, cases in real.items()),
    ]
    header = ["images", "blood share", "min", "blood alpha²", "tissue alpha²", "alpha ratio"]
    table("ICE: the median estimates", header, rows)


def at_click(case):
    """-ln P of ICE's two classes, and a mask of the pixels round the click."""
    row, col = np.rint(case.prompts["click"]["point"]).astype(int)
    seed = np.zeros_like(case.mask)
    seed[row - 2 : row + 3, col - 2 : col + 3] = True
    return us.estimate_mixture(case.image).costs(scan_pixels(case.image)), seed


def ml_contour(case):
    return ml_start(*at_click(case), PAPER)


def icm_piece(case):
    costs, seed = at_click(case)
    return trace(main_component(icm_labels(costs) == 1, seed))


def blind_disc_dice(cases) -> float:
    radius = np.sqrt(np.median([case.mask.sum() for case in cases]) / np.pi)
    corners = np.array([[-radius], [radius]])
    return mean_dice(cases, lambda case: ellipse_in(corners + case.prompts["click"]["point"]))


def from_a_click(sets: dict) -> None:
    snakes = (PAPER, replace(PAPER, levels=5), us.SnakeOptions())
    rows = (
        [name, blind_disc_dice(cases), mean_dice(cases, icm_piece), mean_dice(cases, ml_contour)]
        + [segment_dice(cases, "click", snake=options) for options in snakes]
        for name, cases in sets.items()
    )
    header = ["images", "blind", "ICM", "ML start", "paper", "paper, L = 4 always", "default"]
    table("The region snake from a click: Dice", header, rows)


def displaced(case, scale=1.0, shift=0.0):
    """The true outline, scaled about its centre and moved sideways by a share of its radius."""
    outline = resample(trace(case.mask), 64)
    centre = centroid(outline)
    return centre + scale * (outline - centre) + (0, shift * radius_of(outline))


STARTS = {
    "ML map": ml_contour,
    "25% too small": lambda case: displaced(case, scale=0.75),
    "25% too large": lambda case: displaced(case, scale=1.25),
    "shifted": lambda case: displaced(case, shift=0.3),
}


def minimised(cases, start, options) -> tuple[float, float]:
    """The mean Dice, and the median CPU milliseconds of the minimisation alone."""
    times = []

    def run(case):
        frame = Frame(case.image, case.spacing)
        task = Task(frame, make_prompt(frame.shape, frame.aspect, contour=start(case)))
        window, levels = (
            snake_as_printed if options.formulation == "paper" else snake_as_extended
        )(task, options)
        began = time.process_time()
        finest = deque(levels, maxlen=1)[0]
        times.append(1000 * (time.process_time() - began))
        return window.to_image(finest.nodes.points)

    return mean_dice(cases, run), float(np.median(times))


def against_single_scale(title: str, experiments) -> None:
    """The baseline is the paper's: dynamic programming on one level, with a window of 8 points."""

    def row(name, cases, start, options):
        baseline = replace(options, levels=1, optimiser="dp", reach=4)
        (dice, ms), (single, slow) = (
            minimised(cases, STARTS[start], o) for o in (options, baseline)
        )
        times = f"{ms:.1f}", f"{slow:.1f}", f"{slow / ms:.1f}x"
        return [name, start, mean_dice(cases, STARTS[start]), dice, single, *times]

    header = ["images", "start", "blind", "multiscale", "single scale", "ms", "its ms", "ratio"]
    table(title, header, (row(*each) for each in experiments))


def poor_starts(sets: dict) -> None:
    edge, poor = us.SnakeOptions.paper(energy="edge"), list(STARTS)[1:]
    names = ("three lobes", "three lobes, Table 1's laws", "ventricle", "carotid")
    experiments = [(name, sets[name], start, PAPER) for name in names for start in STARTS]
    experiments += [("radiograph phantom", sets["radiograph phantom"], s, edge) for s in poor]
    against_single_scale("Multiscale against single scale, as printed: Dice and time", experiments)
    free = us.SnakeOptions(hold=0, resolution=1024)
    energies = {"three lobes": free, "radiograph phantom": replace(free, energy="edge")}
    experiments = [(name, sets[name], s, each) for name, each in energies.items() for s in poor]
    against_single_scale("The same with the default energies", experiments)


def by_snake(frames, mask, spacing, options):
    """Each frame's snake starts from the last one's, with nothing else to help it."""
    masks, contour = [mask], trace(mask)
    for frame in frames[1:]:
        with suppress(us.InputError):
            contour = us.segment(frame, contour=contour, spacing=spacing, snake=options).contour
        masks.append(rasterise(contour, mask.shape))
    return masks


def tracking_strategies(data: Path) -> None:
    beats = [phantoms.beating_ventricle(seed=seed) for seed in SEEDS[:3]]
    sets = {
        "phantom": [tracking.Case("", b.image[:13], b.mask[:13], b.spacing) for b in beats],
        "CAMUS": tracking.load(data),
    }
    trackers = {
        "standing still": tracking.standing_still,
        "classical": lambda *cine: by_snake(*cine, replace(PAPER, levels=1)),
        "multiscale": lambda *cine: by_snake(*cine, PAPER),
        "`us.track`": tracking.ours,
    }

    def dice(tracker, cases, stride):
        scores = [tracking.score(tracker, case, stride)[:2] for case in cases]
        return "{:.3f} / {:.3f}".format(*np.mean(scores, axis=0))

    rows = (
        [name, label, *(dice(tracker, cases, stride) for tracker in trackers.values())]
        for name, cases in sets.items()
        for label, stride in (("all", 1), ("every fourth", 4))
    )
    table("Tracking a contraction: mean / last-frame Dice", ["cines", "frames", *trackers], rows)


def noise_models(sets: dict, prior) -> None:
    settings = {
        f"{model}, printed weights": us.VariationalOptions.paper(noise_model=model, **weights)
        for model, weights in PRINTED_WEIGHTS.items()
    }
    settings |= {
        f"{m}, paper()": us.VariationalOptions.paper(noise_model=m) for m in PRINTED_WEIGHTS
    }
    settings |= {f"{m}, extended": us.VariationalOptions(noise_model=m) for m in PRINTED_WEIGHTS}
    columns = {"three lobes": (sets["three lobes"], None)}
    for name in ("missing wall", "ventricle"):
        columns |= {name: (sets[name], None), f"{name}, prior": (sets[name], prior)}
    rows = [["blind", *(blind_dice(*column) for column in columns.values())]]
    rows += [
        [name, *(segment_dice(c, "box", prior=p, variational=options) for c, p in columns.values())]
        for name, options in settings.items()
    ]
    table("Noise models with and without the prior: Dice from a box", ["", *columns], rows)


def calibrate(cases, prior) -> None:
    def dice(**settings):
        options = us.VariationalOptions.paper(**settings)
        return segment_dice(cases, "box", prior=prior, variational=options)

    rows = (
        [f"{beta:g}", f"{delta:g}", f"{step:g}"]
        + [
            dice(noise_model=model, smoothness=beta, shape_weight=delta, shape_step=step)
            for model in NOISE_MODELS
        ]
        for beta, delta, step in product((0.5, 2, 8), (2.5, 10, 25), (0.3, 1))
    )
    title = f"Dice on training ventricles; blind is {blind_dice(cases, prior):.3f}"
    table(title, ["β", "δ", "shape step", *NOISE_MODELS], rows)


def main() -> None:
    parser = parser_for(__doc__, "data", "--every")
    parser.add_argument("--calibrate", action="store_true")
    arguments = parser.parse_args()
    data, every = arguments.data, arguments.every
    prior = shape_prior(data, "ventricle", order=PRINTED_ORDER)
    if arguments.calibrate:
        calibrate(datasets.load(data, "ventricle", "train", every), prior)
        return
    strides = {"ventricle": every, "carotid": 1}
    real = {name: datasets.load(data, name, "val", stride) for name, stride in strides.items()}
    sets = phantom_sets() | real
    ice_table(real)
    from_a_click({name: cases for name, cases in sets.items() if name != "radiograph phantom"})
    poor_starts(sets)
    tracking_strategies(data)
    noise_models(sets, prior)


if __name__ == "__main__":
    main()
