"""The snake's accuracy and speed: `python benchmarks/snake.py DATA`."""

import datasets
import numpy as np
from arguments import parser_for
from peers import blind_ellipse, chan_vese, timed
from report import table

import napari_usseg as us
from napari_usseg.speckle.phantoms import three_lobes

SEEDS = range(5)
VARIANTS = {
    "default": {},
    "eq. 2 as printed": {"printed_curvature": True},
    "eq. 4 as printed": {"printed_region": True},
    "descendants as printed": {"printed_projection": True},
    "ICE's two laws everywhere": {"laws": "global"},
    "Rayleigh": {"noise_model": "rayleigh"},
    "Loupas": {"noise_model": "loupas"},
    "no prior weight": {"hold": 0},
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


def main():
    arguments = parser_for(__doc__, "data", "--split", "--every").parse_args()
    sets = {"three lobes": lobed_cases()}
    for name in ("ventricle", "carotid", "head"):
        sets[name] = datasets.load(arguments.data, name, arguments.split, arguments.every)
    accuracy(sets)
    variants(sets)


if __name__ == "__main__":
    main()
