"""Priors trained with images: accuracy, robustness, confidence and cost, on `val`.

python benchmarks/appearance.py DATA [--save FILE | --prior FILE] [--only SECTION ...]
"""

import resource
from dataclasses import replace
from pathlib import Path

import datasets
import numpy as np
import peers
from arguments import parser_for
from report import table
from scipy import ndimage
from skimage.transform import resize

import napari_usseg as us
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.measure.agreement import compare

PROMPTS = ("landmarks", "box", "click", "none")


def train(cases):
    """A prior, and the seconds that it took."""
    arguments = ([getattr(case, name) for case in cases] for name in ("mask", "image", "spacing"))
    prior, ms = peers.timed(us.train_prior, *arguments)
    return prior, ms / 1000


def drawn(cases, count):
    return [cases[i] for i in np.random.default_rng(0).permutation(len(cases))[:count]]


def outline(case, prior, prompt, **options):
    arguments = case.prompts[prompt] | options
    return us.segment(case.image, spacing=case.spacing, prior=prior, **arguments)


def scores(cases, prior, prompt, **options):
    return np.array([us.dice(outline(c, prior, prompt, **options).mask, c.mask) for c in cases])


def placed(case, prior, prompt, place):
    frame = Frame(case.image, case.spacing)
    contour = place(prior, frame, make_prompt(frame.shape, frame.aspect, **case.prompts[prompt]))
    return rasterise(contour, frame.shape)


def blindly(prior, frame, prompt):
    return prior.blind(frame, prompt).contour


def placed_score(cases, prior, prompt, place=blindly):
    return np.mean([us.dice(placed(case, prior, prompt, place), case.mask) for case in cases])


def accuracy(data, prior, val):
    rows = []
    systole = np.array([case.name.endswith("ES") for case in val])
    for prompt in PROMPTS:
        runs = [peers.timed(outline, case, prior, prompt) for case in val]
        peer = [peers.timed(peers.chan_vese, c.image, c.prompts["box"]["box"])[1] for c in val[::8]]
        ms = np.median([time for _, time in runs])
        found = [
            compare(run.mask, c.mask, c.spacing) for (run, _), c in zip(runs, val, strict=True)
        ]
        dice, mean, worst = np.array([list(each.values()) for each in found]).T
        phases = dice[~systole].mean(), dice[systole].mean(), np.percentile(dice, 5)
        rest = (
            f"{mean.mean():.2f}",
            f"{worst.mean():.1f}",
            f"{ms:.1f}",
            f"{np.median(peer) / ms:.0f}x",
        )
        rows.append([prompt, placed_score(val, prior, prompt), dice.mean(), *phases, *rest])
    header = ["prompt", "blind", "Dice", "ED", "ES", "5th percentile", "mean mm", "Hausdorff mm"]
    table("Ventricle, 640 labels", [*header, "ms", "against the peer"], rows)


def learning_curve(data, prior, val):
    cases, rows = datasets.load(data, "ventricle", "train"), []
    for count in (5, 10, 20, 40, 160):
        small, seconds = train(drawn(cases, count))
        cells = [
            f"{scores(val, small, prompt).mean():.3f} ({placed_score(val, small, prompt):.3f})"
            for prompt in PROMPTS
        ]
        rows.append([str(count), *cells, f"{seconds:.1f}"])
    table("Learning curve: Dice (blind)", ["labels", *PROMPTS, "seconds"], rows)


def other_structures(data, prior, val):
    rows = []
    for name in ("carotid", "head"):
        own, seconds = train(datasets.load(data, name, "train"))
        cases = datasets.load(data, name, "val")
        cells = [
            f"{scores(cases, own, prompt).mean():.3f} ({placed_score(cases, own, prompt):.3f})"
            for prompt in PROMPTS[1:]
        ]
        rows.append([name, str(own.label_count), *cells, f"{seconds:.1f}"])
    table("Other structures: Dice (blind)", ["set", "labels", *PROMPTS[1:], "seconds"], rows)


def stages(data, prior, val):
    def searched(prior, frame, prompt):
        oriented = prior.orient(frame, prompt)[0]
        return oriented.field.pixels(prior.locator.search(frame, oriented).outlines[0])

    rows = [
        ["the prompt and the shape (blind)", *(placed_score(val, prior, p) for p in PROMPTS)],
        ["search", *(placed_score(val, prior, p, searched) for p in PROMPTS)],
    ]
    for name, method in (
        ("polish and weigh (`auto`)", "auto"),
        ("then the snake", "snake"),
        ("or the variational engine", "variational"),
    ):
        rows.append([name, *(scores(val, prior, p, method=method).mean() for p in PROMPTS)])
    table("What each stage adds", ["stage", *PROMPTS], rows)


def remapped(case, change, move=lambda points: points, scale=(1, 1), labels=None):
    """The case with its image, label, prompts and spacing changed alike."""
    prompts = {
        name: {key: move(np.reshape(value, (-1, 2))) for key, value in prompt.items()}
        for name, prompt in case.prompts.items()
    }
    spacing = None if scale is None else tuple(np.divide(case.spacing, scale))
    mask = (labels or change)(case.mask)
    return replace(case, image=change(case.image), mask=mask, spacing=spacing, prompts=prompts)


def resized(case, factors):
    shape = np.rint(np.multiply(case.image.shape, factors)).astype(int)
    scale = shape / case.image.shape
    return remapped(
        case,
        lambda image: resize(image, shape, preserve_range=True).round().astype(np.uint8),
        lambda points: (points + 0.5) * scale - 0.5,
        scale,
        lambda mask: resize(mask.astype(float), shape) > 0.5,
    )


def flipped(case, axis):
    sign = np.where(np.arange(2) == axis, -1, 1)
    far = (sign < 0) * np.subtract(case.image.shape, 1)
    return remapped(case, lambda array: np.flip(array, axis), lambda points: far + sign * points)


def cropped(case):
    """Zoomed in, so that the fan's shape is mostly gone."""
    rows, cols = np.nonzero(case.mask)
    low = np.maximum([rows.min() - 50, cols.min() - 90], 0)
    part = np.s_[low[0] : rows.max() + 70, low[1] : cols.max() + 70]
    return remapped(case, lambda array: array[part], lambda points: points - low)


def bordered(case):
    border = ((90, 60), (220, 120))
    return remapped(
        case, lambda array: np.pad(array, border), lambda points: points + np.array([90, 220])
    )


CHANGES = {
    "as published": lambda case: case,
    "rows twice as fine": lambda case: resized(case, (2, 1)),
    "columns 0.6 as fine": lambda case: resized(case, (1, 0.6)),
    "half the resolution": lambda case: resized(case, (0.5, 0.5)),
    "16 bits": lambda case: replace(case, image=case.image.astype(np.uint16) * 257),
    "gamma 1.4": lambda c: replace(c, image=(255 * (c.image / 255) ** 1.4).round().astype("u1")),
    "mirrored": lambda case: flipped(case, 1),
    "apex down": lambda case: flipped(case, 0),
    "black border": bordered,
    "zoomed in": cropped,
    "uncalibrated": lambda case: replace(case, spacing=None),
    "zoomed in, uncalibrated": lambda case: replace(cropped(case), spacing=None),
}


def other_scanners(data, prior, val):
    rows = []
    for name, change in CHANGES.items():
        cases = [change(case) for case in val]
        rows.append([name, *(scores(cases, prior, prompt).mean() for prompt in PROMPTS)])
    table("Other scanners", ["change", *PROMPTS], rows)


def confidence(data, prior, val):
    rows, small = [], train(drawn(datasets.load(data, "ventricle", "train"), 20))[0]
    for each in (prior, small):
        for prompt in PROMPTS:
            results = [outline(case, each, prompt) for case in val]
            sure = np.array([result.confidence for result in results])
            poor = (
                np.array([us.dice(r.mask, c.mask) for r, c in zip(results, val, strict=True)])
                < 0.85
            )
            caught = poor[sure.argsort()[: len(val) // 10]].sum()
            cells = f"{poor.sum()}", f"{caught}", f"{np.mean(sure >= 0.5):.0%}"
            rows.append([str(each.label_count), prompt, *cells])
    header = [
        "labels",
        "prompt",
        "under 0.85",
        "of these, in the least confident tenth",
        "confident",
    ]
    table("Confidence", header, rows)

    rng = np.random.default_rng(0)
    speckle = [
        replace(c, image=ndimage.gaussian_filter(rng.rayleigh(40, c.image.shape), i % 4))
        for i, c in enumerate(val[:20])
    ]
    strangers = {
        "noise": speckle,
        "carotid": datasets.load(data, "carotid", "val"),
        "head": datasets.load(data, "head", "val"),
    }
    rows = [
        [
            name,
            *(
                f"{sum(outline(c, prior, p).confidence >= 0.5 for c in cases)} of {len(cases)}"
                for p in PROMPTS[1:]
            ),
        ]
        for name, cases in strangers.items()
    ]
    table(
        "Confident outlines from the ventricle prior on other images",
        ["images", *PROMPTS[1:]],
        rows,
    )


def ejection_fraction(data, prior, val):
    def fractions(mask_of):
        cases = {case.name: case for case in val}
        volumes = [
            us.lv_volume(
                *(mask_of(cases[f"{patient}_{view}_{phase}"]) for view in ("4CH", "2CH")),
                val[0].spacing,
            )
            for patient in sorted({case.group for case in val})
            for phase in ("ED", "ES")
        ]
        return 100 * (1 - np.divide(volumes[1::2], volumes[::2]))

    expert, rows = fractions(lambda case: case.mask), []
    for prompt in PROMPTS:
        ours = fractions(lambda case, prompt=prompt: outline(case, prior, prompt).mask)
        blind = fractions(lambda case, prompt=prompt: placed(case, prior, prompt, blindly))
        errors = np.abs(blind - expert).mean(), np.abs(ours - expert).mean(), np.mean(ours - expert)
        rows.append(
            [prompt, *(f"{x:.1f}" for x in errors), f"{np.corrcoef(ours, expert)[0, 1]:.2f}"]
        )
    table("Biplane EF, points", ["prompt", "blind error", "mean absolute error", "bias", "r"], rows)


SECTIONS = (
    accuracy,
    ejection_fraction,
    stages,
    other_scanners,
    confidence,
    learning_curve,
    other_structures,
)


def main():
    parser = parser_for(
        __doc__, "data", "--prior", sections=[section.__name__ for section in SECTIONS]
    )
    parser.add_argument("--save", type=Path, help="keep the prior, for the other benchmarks")
    arguments = parser.parse_args()
    val = datasets.load(arguments.data, "ventricle", "val")
    outline(val[0], us.train_prior([val[0].mask], [val[0].image], effort=0.01), "box")  # compile
    if arguments.prior:
        prior = us.load_prior(arguments.prior)
    else:
        prior, seconds = train(datasets.load(arguments.data, "ventricle", "train"))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"Training on 640 labels: {seconds:.0f} s, {peak:.2f} GB at peak, images included.")
    if arguments.save:
        prior.save(arguments.save)
    for section in SECTIONS:
        if section.__name__ in (arguments.only or [section.__name__]):
            section(arguments.data, prior, val)


if __name__ == "__main__":
    main()
