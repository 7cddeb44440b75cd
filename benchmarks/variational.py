"""Accuracy and speed of the variational engine: `python benchmarks/variational.py DATA`."""

from functools import partial
from pathlib import Path

import datasets
import maxflow
import numpy as np
from arguments import parser_for
from peers import chan_vese, timed
from report import table

import napari_usseg as us
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.speckle import phantoms
from napari_usseg.speckle.noise import cost_difference, fit_noise_models
from napari_usseg.variational.total_variation import LINKS, TwoPhaseSolver
from napari_usseg.workflow.initialisation.shape_fit import first_shape
from napari_usseg.workflow.task import Task

TRAINING_MASKS = 58  # as in the paper
PROMPTS = ("landmarks", "box", "click")

segment = partial(us.segment, method="variational")


def shape_prior(data: Path, dataset: str, **options) -> us.Prior:
    """From masks spread over the training set, and no images."""
    cases = datasets.load(data, dataset, "train", every=11 if dataset == "ventricle" else 1)
    cases = cases[:TRAINING_MASKS]
    return us.train_prior(
        [case.mask for case in cases], spacing=[case.spacing for case in cases], **options
    )


def mean_dice(cases, prompt: str, prior) -> float:
    run = partial(segment, prior=prior)
    found = (run(case.image, spacing=case.spacing, **case.prompts[prompt]) for case in cases)
    return float(np.mean([us.dice(f.mask, c.mask) for f, c in zip(found, cases, strict=True)]))


def before_algorithm_1(cases, prompt: str, prior) -> list[float]:
    """Dice of the blind outline, and of the first shape."""
    scores = []
    for case in cases:
        frame = Frame(case.image, case.spacing)
        given = make_prompt(frame.shape, frame.aspect, **case.prompts[prompt])
        blind = prior.blind(frame, given)
        first = first_shape(Task(frame, given, prior=prior, placement=blind), blind)
        scores.append(
            [us.dice(rasterise(p.contour, frame.shape), case.mask) for p in (blind, first)]
        )
    return np.mean(scores, axis=0).tolist()


def accuracy(sets: dict) -> None:
    rows = [
        [name, prompt, *before_algorithm_1(cases, prompt, prior), mean_dice(cases, prompt, prior)]
        for name, (cases, prior) in sets.items()
        for prompt in PROMPTS
        if prompt in cases[0].prompts
    ]
    table("Dice with a shape prior", ["set", "prompt", "blind", "first shape", "result"], rows)


def on_phantoms(seeds: int = 5) -> None:
    scores = []
    for seed in range(seeds):
        image, mask = phantoms.three_lobes(seed=seed)
        heart = phantoms.ventricle(seed=seed, missing_wall=True)
        click = {"point": np.argwhere(heart.mask).mean(axis=0), "spacing": heart.spacing}
        scores.append(
            [us.dice(segment(image, point=np.argwhere(mask).mean(axis=0)).mask, mask)]
            + [
                us.dice(segment(heart.image, prior=prior, **click).mask, heart.mask)
                for prior in (None, us.ventricle_prior())
            ]
        )
    names = ("three lobes, no prior", "missing wall, no prior", "missing wall, built-in prior")
    table(
        "Phantoms, from one click",
        ["phantom", "Dice"],
        [*zip(names, np.mean(scores, axis=0), strict=True)],
    )


def minimum_cut(cost: np.ndarray, smoothness: float) -> float:
    """The least energy of eq. 23, by PyMaxflow."""
    graph = maxflow.Graph[float](cost.size, 4 * cost.size)
    padded = np.pad(cost, 1, constant_values=1e6)
    nodes = graph.add_grid_nodes(padded.shape)
    links = np.zeros((3, 3))
    for (down, right), length in LINKS.items():
        links[1 + down, 1 + right] = smoothness * length
    graph.add_grid_edges(nodes, structure=links, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(padded, 0), np.maximum(-padded, 0))
    energy = graph.maxflow() + np.minimum(cost, 0).sum(dtype=float)
    graph.get_grid_segments(nodes)
    return energy


def by_rof(cost: np.ndarray, smoothness: float) -> float:
    solver = TwoPhaseSolver(cost.shape, smoothness)
    solver.solve(cost, tolerance=1e-3)
    return solver.energy


def fastest(function, *arguments, repeats: int = 3, **keywords) -> tuple:
    return min(
        (timed(function, *arguments, **keywords) for _ in range(repeats)), key=lambda r: r[1]
    )


def two_phase_speed() -> None:
    rows = []
    for size in (256, 512):
        heart = phantoms.ventricle(size)
        images = {"three lobes": phantoms.three_lobes(size), "ventricle": (heart.image, heart.mask)}
        for name, (image, mask) in images.items():
            amplitudes = GreyScale.of(image).amplitudes(image)
            cost = cost_difference(
                amplitudes, *fit_noise_models("rayleigh", amplitudes, [mask, ~mask])
            )
            for beta in (3.0, 10.0):
                (exact, theirs), (energy, ours) = (
                    fastest(f, cost, beta) for f in (minimum_cut, by_rof)
                )
                excess = f"{abs(energy / exact - 1):.3%}"
                rows.append(
                    [
                        f"{name}, {size}",
                        f"{beta:g}",
                        f"{theirs:.1f}",
                        f"{ours:.1f}",
                        f"{theirs / ours:.1f}x",
                        excess,
                    ]
                )
    header = ["image", "beta", "PyMaxflow, ms", "ours, ms", "ratio", "excess energy"]
    table("The two-phase step, from a cold start", header, rows)


def whole_speed(cases, prior) -> None:
    peer = np.median([timed(chan_vese, c.image, **c.prompts["box"])[1] for c in cases])
    rows = [["morphological_chan_vese, box", f"{peer:.1f}", ""]]
    for prompt in PROMPTS:
        run = partial(timed, segment, prior=prior)
        ours = np.median([run(c.image, spacing=c.spacing, **c.prompts[prompt])[1] for c in cases])
        rows.append([f"with a prior, {prompt}", f"{ours:.1f}", f"{peer / ours:.1f}x"])
    heart = phantoms.ventricle(108)
    small = np.pad(heart.image, ((0, 0), (0, 36)))
    _, time = fastest(segment, small, landmarks=heart.landmarks, prior=prior)
    rows.append(["with a prior, a phantom of 108 x 144", f"{time:.1f}", ""])
    table("A whole segmentation", ["call", "median ms", "ratio"], rows)


def main() -> None:
    arguments = parser_for(__doc__, "data", "--every").parse_args()
    sets = {
        name: (
            datasets.load(arguments.data, name, "val", arguments.every),
            shape_prior(arguments.data, name),
        )
        for name in ("ventricle", "carotid", "head")
    }
    cases, prior = sets["ventricle"]
    accuracy(sets | {"ventricle, built-in prior": (cases, us.ventricle_prior())})
    on_phantoms()
    two_phase_speed()
    whole_speed(cases[:30], prior)


if __name__ == "__main__":
    main()
