"""The general model on five organs, beside blind baselines, the snake and SAM 2, on `val`.

python benchmarks/general.py DATA [--only SECTION ...] [--every N]

`--every` thins only the ventricles and atria. The section `sam` runs only when it is named. It
needs the dependency group `sam`, and downloads facebook/sam2.1-hiera-tiny from Hugging Face.
"""

import time
from dataclasses import replace
from functools import cache

import appearance
import datasets
import numpy as np
import peers
from arguments import parser_for
from report import table
from scipy import ndimage

import napari_usseg as us

ORGANS = ("breast", "carotid", "head", "ventricle", "atrium")
PROMPTS = ("box", "click")
SAM = "facebook/sam2.1-hiera-tiny"
SAM_SIDE, SAM_NORMALISATION = 1024, [(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)]


def prompted(case, mask, rng):
    """The case for another structure, with prompts disturbed as those of `cases.csv` are."""
    pixels = np.argwhere(mask)
    box = np.array([pixels.min(axis=0), pixels.max(axis=0)])
    box = box + rng.normal(0, 0.06, (2, 2)) * (box[1] - box[0])
    click = pixels.mean(axis=0) + rng.normal(0, 0.15 * np.sqrt(len(pixels) / np.pi), 2)
    return replace(
        case, mask=mask, prompts={"box": {"box": box.ravel()}, "click": {"point": click}}
    )


@cache
def cases_of(data, organ, every):
    if organ != "atrium":
        return datasets.load(data, organ, "val", every if organ == "ventricle" else 1)
    rng, hearts = np.random.default_rng(0), cases_of(data, "ventricle", every)
    return [prompted(case, case.labels == 3, rng) for case in hearts if (case.labels == 3).any()]


def processor_time(function, *args, **kwargs):
    """The function's result and its processor time in milliseconds."""
    start = time.process_time()
    result = function(*args, **kwargs)
    return result, 1000 * (time.process_time() - start)


def outline(case, prompt, **options):
    return us.segment(case.image, spacing=case.spacing, **case.prompts[prompt], **options)


@cache
def runs(data, organ, every, prompt, method):
    """For each case: Dice, confidence, the best Dice among the alternatives, and milliseconds."""
    rows = []
    for case in cases_of(data, organ, every):
        result, ms = processor_time(outline, case, prompt, method=method)
        scores = [us.dice(each.mask, case.mask) for each in (result, *result.alternatives)]
        rows.append([scores[0], result.confidence, max(scores), ms])
    return np.array(rows).T


def blind(cases, prompt):
    """The ellipse in the box; or a disc of the organ's median area round the click."""
    radius = np.sqrt(np.median([case.mask.sum() for case in cases]) / np.pi)
    scores = []
    for case in cases:
        point = np.array(case.prompts["click"]["point"])
        box = case.prompts["box"]["box"] if prompt == "box" else [point - radius, point + radius]
        scores.append(us.dice(peers.blind_ellipse(case.mask.shape, box), case.mask))
    return np.mean(scores)


def accuracy(data, every):
    def row(organ, prompt):
        cases = cases_of(data, organ, every)
        dice, _, best, ms = runs(data, organ, every, prompt, "auto")
        snake = runs(data, organ, every, prompt, "snake")[0].mean()
        boxes = [(case.image, case.prompts["box"]["box"]) for case in cases[::8]]
        peer = np.median([processor_time(peers.chan_vese, *each)[1] for each in boxes])
        speed = f"{np.median(ms):.1f}", f"{peer / np.median(ms):.0f}x"
        scores = blind(cases, prompt), snake, dice.mean(), best.mean()
        return [organ, len(cases), prompt, *scores, *speed]

    header = ["organ", "images", "prompt", "blind", "snake", "general", "best alternative"]
    rows = (row(organ, prompt) for organ in ORGANS for prompt in PROMPTS)
    table("Dice with no prior", [*header, "ms", "against Chan-Vese"], rows)


def confidence(data, every):
    def row(method):
        parts = [runs(data, organ, every, prompt, method) for organ in ORGANS for prompt in PROMPTS]
        dice, sure = np.hstack(parts)[:2]
        groups = sure[dice < 0.7], sure[dice > 0.9]
        return [method, *(f"{np.mean(each >= 0.5):.0%} of {len(each)}" for each in groups)]

    rows = map(row, ("auto", "snake", "variational"))
    table("Outlines that are called confident", ["method", "under 0.7", "over 0.9"], rows)


def further_clicks(data, every):
    def scores(case):
        clicks, found = {"inside": [], "outside": []}, []
        for _ in range(4):
            given = {side: points for side, points in clicks.items() if points}
            mask = outline(case, "click", **given).mask
            found.append(us.dice(mask, case.mask))
            depth = ndimage.distance_transform_cdt(mask != case.mask)
            worst = np.unravel_index(depth.argmax(), depth.shape)
            clicks["inside" if case.mask[worst] else "outside"].append(worst)
        return found

    rows = (
        [organ, *np.mean([scores(case) for case in cases_of(data, organ, every)[::3]], axis=0)]
        for organ in ORGANS
    )
    table("Each further click in the largest error", ["organ", "1 click", "2", "3", "4"], rows)


def few_labels(data, every):
    taught, val = datasets.load(data, "ventricle", "train"), cases_of(data, "ventricle", every)

    def draw(count, start, seed):
        cases = [taught[i] for i in np.random.default_rng(seed).permutation(len(taught))[:count]]
        arguments = ([getattr(c, name) for c in cases] for name in ("mask", "image", "spacing"))
        prior, ms = peers.timed(us.train_prior, *arguments, start=start)
        scores = [
            score(val, prior, prompt)
            for prompt in ("landmarks", "click")
            for score in (lambda *given: appearance.scores(*given).mean(), appearance.placed_score)
        ]
        return *scores, ms / 1000

    rows = (
        [count, name, *np.mean([draw(count, start, seed) for seed in range(5)], axis=0)]
        for name, start in {
            "general": None,
            "scratch": "scratch",
            "heart": us.heart_prior(),
        }.items()
        for count in (5, 20)
    )
    header = ["labels", "start", "three points", "blind", "click", "blind", "seconds"]
    table("Few ventricle labels: the mean of five draws", header, rows)


def sam(data, every):
    import torch
    from torch.nn.functional import interpolate
    from transformers import Sam2Model

    torch.set_num_threads(1)
    model = Sam2Model.from_pretrained(SAM)
    mean, deviation = torch.tensor(SAM_NORMALISATION)[..., None, None]

    @torch.inference_mode()
    def masks(case):
        """From the box and from the click, on one embedding. SAM ranks a click's three masks."""
        shape, grey = case.image.shape, torch.tensor(case.image / 255).float()[None, None]
        pixels = interpolate(grey, (SAM_SIDE, SAM_SIDE), mode="bilinear", antialias=True)
        embeddings = model.get_image_embeddings((pixels - mean) / deviation)

        def as_xy(points):
            return torch.tensor(
                (np.reshape(points, (-1, 2)) * SAM_SIDE / shape)[:, ::-1].copy()
            ).float()

        for prompt in (
            {
                "input_boxes": as_xy(case.prompts["box"]["box"]).reshape(1, 1, 4),
                "multimask_output": False,
            },
            {"input_points": as_xy(case.prompts["click"]["point"])[None, None]},
        ):
            answer = model(image_embeddings=embeddings, **prompt)
            logits = interpolate(answer.pred_masks[0], shape, mode="bilinear")[0]
            yield logits[answer.iou_scores.argmax()].numpy() > 0

    def scores(case):
        theirs, slow = processor_time(list, masks(case))
        ours, fast = zip(*(processor_time(outline, case, p) for p in PROMPTS), strict=True)
        return [us.dice(m, case.mask) for m in (*theirs, *(r.mask for r in ours))], slow, fast

    def row(organ):
        cases = cases_of(data, organ, every)
        dice, slow, fast = zip(*map(scores, cases), strict=True)
        ratios = np.median(slow) / np.median(fast, axis=0)
        return [
            organ,
            len(cases),
            *np.mean(dice, axis=0),
            f"{np.median(slow):.0f}",
            *map("{:.0f}x".format, ratios),
        ]

    header = ["organ", "images", "SAM box", "SAM click", "box", "click", "SAM ms"]
    table(f"Beside {SAM}", [*header, "box speed", "click speed"], map(row, ORGANS))


SECTIONS = {f.__name__: f for f in (accuracy, confidence, further_clicks, few_labels, sam)}


def main():
    arguments = parser_for(__doc__, "data", "--every", sections=SECTIONS).parse_args()
    for name in arguments.only or list(SECTIONS)[:-1]:
        SECTIONS[name](arguments.data, arguments.every)


if __name__ == "__main__":
    main()
