"""The bundled heart model and `analyse_heart` with their defaults, on `val` and the half cycles.

python benchmarks/heart.py DATA [--prior FILE] [--only SECTION ...]

Blind is the same prompt and model with the image ignored. For a measurement it is the median of
the training patients, given to everyone.
"""

import time
from functools import cache

import cv2
import datasets
import numpy as np
import peers
import tracking
from arguments import parser_for
from pydicom.data import get_testdata_file
from report import table
from scipy import ndimage
from threadpoolctl import threadpool_limits

import napari_usseg as us
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.measure.exam import biplane_summary
from napari_usseg.measure.heart import measure_heart
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.speckle.phantoms import beating_heart
from napari_usseg.speckle.scanner_styles import STYLES, restyled

PROMPTS = ("none", "click", "box", "landmarks")
STRUCTURES = ("cavity", "myocardium", "atrium")
POOR = 0.85


@cache
def load(data, split="val"):
    return datasets.load(data, "ventricle", split)


def dices(found, truth):
    """Of each structure; NaN where it is unlabelled."""
    return [us.dice(found == v, truth == v) if (truth == v).any() else np.nan for v in (1, 2, 3)]


def blind_labels(prior, image, spacing, **prompt):
    frame = Frame(image, spacing)
    placement = prior.blind(frame, make_prompt(frame.shape, frame.aspect, **prompt))
    return prior.labels(frame, placement, placement.contour)


def beside(found, blind):
    pairs = zip(np.nanmean(found, axis=0), np.nanmean(blind, axis=0), strict=True)
    return [f"{ours:.3f} ({theirs:.3f})" for ours, theirs in pairs]


def stills(data, prior):
    val, rows = load(data), []
    for prompt in PROMPTS:
        found, blind, sure, ours, peer = [], [], [], [], []
        for index, case in enumerate(val):
            given = case.prompts[prompt]
            result, ms = peers.timed(
                us.segment, case.image, spacing=case.spacing, prior=prior, **given
            )
            found.append(dices(result.labels, case.labels))
            blind.append(dices(blind_labels(prior, case.image, case.spacing, **given), case.labels))
            sure.append(result.confidence >= 0.5)
            ours.append(ms)
            if index % 5 == 0:
                peer.append(peers.timed(peers.chan_vese, case.image, case.prompts["box"]["box"])[1])
        poor, sure = np.array(found)[:, 0] < POOR, np.array(sure)
        confidence = f"{(poor & sure).sum()} of {poor.sum()}", f"{sure[~poor].mean():.0%}"
        speed = f"{np.median(ours):.0f}", f"{np.median(peer) / np.median(ours):.1f}x"
        rows.append([prompt, *beside(found, blind), *confidence, *speed])
    header = "confident under 0.85", "confident otherwise", "ms", "against the peer"
    table("One still: Dice (blind)", ["prompt", *STRUCTURES, *header], rows)


def by_view(cases):
    """For each patient, the (ED, ES) cases of the four- and of the two-chamber view."""
    named = {case.name: case for case in cases}
    return [
        [[named[f"{patient}_{view}_{phase}"] for phase in ("ED", "ES")] for view in ("4CH", "2CH")]
        for patient in sorted({case.group for case in cases})
    ]


def expert(labels, spacing, phases):
    return measure_heart(HeartOutlines.from_labels(labels, spacing), spacing, phases=phases)


def expert_rows(cases):
    """Each patient's biplane and four-chamber values from the labels."""
    rows = []
    for views in by_view(cases):
        four, two = (expert([c.labels for c in pair], pair[0].spacing, (0, 1)) for pair in views)
        rows.append((biplane_summary(four, two), four.summary))
    return rows


def error_row(name, key, ours, truth, usual):
    values = np.array([[row[key] for row in rows] for rows in (ours, truth)], float)
    found, true = values[:, ~np.isnan(values).any(axis=0)]
    blind = np.abs(np.nanmedian(np.array([row[key] for row in usual], float)) - true).mean()
    errors = np.abs(found - true).mean(), blind, np.mean(found - true)
    r = np.corrcoef(found, true)[0, 1]
    return [name, f"{len(true)} of {len(ours)}", *(f"{x:.1f}" for x in errors), f"{r:.2f}"]


ERRORS = ["value", "measured", "mean absolute error", "blind error", "bias", "r"]


def pairs(data, prior):
    ours, found, views_right = [], [], []
    for views in by_view(load(data)):
        analyses = []
        for pair, view in zip(views, ("4CH", "2CH"), strict=True):
            images = [case.image for case in pair]
            analyses.append(us.analyse_heart(images, pair[0].spacing, prior=prior, phases=(0, 1)))
            found += [dices(a, c.labels) for a, c in zip(analyses[-1].labels, pair, strict=True)]
            views_right.append(
                "unclear" if analyses[-1].view is None else analyses[-1].view == view
            )
        ours.append((us.biplane(*analyses), analyses[0].summary))
    counts = [str(views_right.count(each)) for each in (True, "unclear", False)]
    header = [*STRUCTURES, "view right", "unclear", "wrong"]
    table("ED and ES as a pair, no prompt", header, [[*np.nanmean(found, axis=0), *counts]])
    truth, usual = expert_rows(load(data)), expert_rows(load(data, "train"))
    rows = [
        error_row(name, key, *([row[which] for row in rows] for rows in (ours, truth, usual)))
        for name, key, which in (
            ("biplane EF, points", "ef_pct", 0),
            ("biplane EDV, ml", "edv_ml", 0),
            ("biplane ESV, ml", "esv_ml", 0),
            ("global strain of both views, points", "strain_pct", 0),
            ("four-chamber atrial volume, ml", "atrial_volume_ml", 1),
            ("four-chamber mass, g", "mass_g", 1),
        )
    ]
    table("Measurements from the pairs", ERRORS, rows)


def half_cycles(data, prior):
    cases, ours, truth, found, blind = tracking.load(data), [], [], [], []
    for case in cases:
        phases = (0, len(case.frames) - 1)[
            :: 1 if case.masks[0].sum() > case.masks[-1].sum() else -1
        ]
        heart = us.analyse_heart(case.frames, case.spacing, prior=prior, phases=phases)
        guess = blind_labels(prior, case.frames[0], case.spacing)
        found.append(np.mean(list(map(dices, heart.labels, case.labels)), axis=0))
        blind.append(np.mean([dices(guess, labels) for labels in case.labels], axis=0))
        ours.append(heart.summary)
        truth.append(expert(case.labels, case.spacing, phases).summary)
    tuned = np.array([case.patient in tracking.TUNED_ON for case in cases])
    found, blind = np.array(found), np.array(blind)
    ef = np.abs(
        np.diff(np.array([[r["ef_pct"] for r in x] for x in (ours, truth)], float), axis=0)
    )[0]
    groups = {"all": tuned | True, "patients 1-3": tuned, "the others": ~tuned}
    rows = [[n, *beside(found[g], blind[g]), f"{ef[g].mean():.1f}"] for n, g in groups.items()]
    table("Half cycles, no prompt: Dice (blind)", ["", *STRUCTURES, "EF error"], rows)
    usual = [row[1] for row in expert_rows(load(data, "train"))]
    names = {
        "EF, points": "ef_pct",
        "EDV, ml": "edv_ml",
        "ESV, ml": "esv_ml",
        "global strain, points": "strain_pct",
        "atrial volume, ml": "atrial_volume_ml",
        "mass, g": "mass_g",
    }
    rows = [error_row(name, key, ours, truth, usual) for name, key in names.items()]
    table("Their single-plane values", ERRORS, rows)


def scanner_cine(data, prior):
    scan = us.read(get_testdata_file("color3d_jpeg_baseline.dcm"))
    frames, rows = [scan.data[index] for index in range(scan.frame_count)], []
    for name, clip, first in (
        ("as recorded", frames, 0),
        ("from frame 35", frames[35:], 35),
        ("mirrored", [frame[:, ::-1] for frame in frames], 0),
        ("upside down", [frame[::-1] for frame in frames], 0),
    ):
        heart = us.analyse_heart(clip, scan.spacing, scan.frame_time, prior)
        beats = [
            f"{beat['ed_frame'] + first}: "
            + ("none" if beat["problem"] else f"{beat['ef_pct']:.1f}")
            for beat in heart.beats
        ]
        longest = max(row["long_axis_mm"] or 0 for row in heart.frames)
        rows.append([name, ", ".join(beats), f"{longest:.0f}", str(heart.lost.sum()), heart.view])
    header = ["clip", "ED frame: EF", "longest axis, mm", "lost frames", "view"]
    table("Another scanner's cine, unlabelled", header, rows)


def speed(data, prior):
    scan = us.read(get_testdata_file("color3d_jpeg_baseline.dcm"))
    clips = {
        "half cycles": [(case.frames, case.masks[0]) for case in tracking.load(data)],
        "120 frames": [(np.asarray(scan.data), us.segment(scan.data[0], prior=prior).mask)],
    }
    rows = []
    for name, cases in clips.items():
        cpu = time.process_time()
        ours = sum(peers.timed(us.analyse_heart, frames, prior=prior)[1] for frames, _ in cases)
        cpu = 1000 * (time.process_time() - cpu)
        peer = sum(peers.timed(tracking.dis_flow, *case, None)[1] for case in cases)
        count = sum(len(frames) for frames, _ in cases)
        rows.append([name, *(f"{x / count:.1f}" for x in (ours, cpu, peer)), f"{peer / ours:.1f}x"])
    header = ["clips", "ms a frame", "CPU ms, two threads", "DIS ms, one thread", "against DIS"]
    table("Speed", header, rows)


def phantom(data, prior):
    errors = []
    for seed in range(6):
        strain = np.where(np.arange(6) == seed, -5.0, -20.0)
        known = beating_heart(75, 384, 2.5, seed, start=0.7, strain=strain)
        outlines = HeartOutlines(known.endocardium, known.epicardium, known.atrium)
        truth = measure_heart(outlines, known.spacing, known.frame_time).summary
        ours = us.analyse_heart(known.image, known.spacing, known.frame_time, prior).summary
        found, true = (
            np.array([value for key, value in row.items() if key.endswith("_pct")], float)
            for row in (ours, truth)
        )
        found[2:] = found[:1:-1]  # our outlines start at the lateral hinge
        errors.append(
            [
                *(found - true)[:2],
                np.abs(found - true)[2:].mean(),
                np.abs(true[1] - true[2:]).mean(),
            ]
        )
    header = ["EF", "global strain", "a segment's strain", "a segment, given the true global value"]
    rows = [[f"{value:.1f}" for value in np.abs(errors).mean(axis=0)]]
    table("Six phantoms with one weak segment: mean absolute error, points", header, rows)


def other_scanners(data, prior):
    val, rows = load(data)[::3], []
    for name in ["as published", *STYLES, None]:
        images = [
            restyled(case.image, np.random.default_rng(i), name) for i, case in enumerate(val)
        ]
        results = [us.segment(image, prior=prior) for image in images]
        found = [dices(r.labels, case.labels) for r, case in zip(results, val, strict=True)]
        sure = np.mean([result.confidence >= 0.5 for result in results])
        rows.append([name or "a random mixture", *np.nanmean(found, axis=0), f"{sure:.0%}"])
    table("Simulated scanners, no prompt or scale", ["style", *STRUCTURES, "confident"], rows)


def shrunk(image, factor=0.88):
    offset = (np.array(image.shape[:2]) - 1) / 2 * (1 - 1 / factor)
    return ndimage.affine_transform(image, np.full(2, 1 / factor), offset, order=1)


def other_organs(data, prior):
    rows = []
    for name in ("breast", "carotid", "head"):
        cases = datasets.load(data, name, "val")
        sure = [
            us.segment(c.image, spacing=c.spacing, prior=prior).confidence >= 0.5 for c in cases
        ]
        zoomed = [[c.image, shrunk(c.image)] for c in cases]
        hearts = [us.analyse_heart(pair, prior=prior, phases=(0, 1)) for pair in zoomed]
        measured = sum(heart.summary["ef_pct"] is not None for heart in hearts)
        rows.append([name, str(len(cases)), str(sum(sure)), str(measured)])
    table("Other organs", ["set", "images", "confident", "given an EF when made to shrink"], rows)


def training(data, prior):
    cases = [case for case in load(data, "train") if case.labels.max() > 1]
    arguments = ([getattr(c, name) for c in cases] for name in ("labels", "image", "spacing"))
    own, ms = peers.timed(us.train_prior, *arguments, structures=prior.structures)
    val = [case for case in load(data) if case.labels.max() > 1]
    found = [dices(us.segment(c.image, spacing=c.spacing, prior=own).labels, c.labels) for c in val]
    blind = [dices(blind_labels(own, c.image, c.spacing), c.labels) for c in val]
    rows = [[str(len(cases)), f"{ms / 1000:.0f}", *beside(found, blind)]]
    table("Your own three structures, no prompt", ["labels", "seconds", *STRUCTURES], rows)


SECTIONS = (
    stills,
    pairs,
    half_cycles,
    scanner_cine,
    speed,
    phantom,
    other_scanners,
    other_organs,
    training,
)


def main():
    arguments = parser_for(
        __doc__, "data", "--prior", sections=[section.__name__ for section in SECTIONS]
    ).parse_args()
    prior = us.load_prior(arguments.prior) if arguments.prior else us.heart_prior()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    us.analyse_heart(beating_heart(8).image, prior=prior).labels_at(0)  # compile
    for section in SECTIONS:
        if section.__name__ in (arguments.only or [section.__name__]):
            section(arguments.data, prior)


if __name__ == "__main__":
    main()
