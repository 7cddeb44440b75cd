"""Fit the weights of the general model's confidence, which stand in prior/support.py."""

import numpy as np
from scipy import ndimage, optimize, special

import napari_usseg as us
from napari_usseg.geometry.contours import anticlockwise
from napari_usseg.geometry.masks import rasterise, trace
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.any_scale import CIRCLE
from napari_usseg.prior.prompts import imitate_prompts
from napari_usseg.prior.scale_search import find_candidates, support_for
from napari_usseg.prior.support import LEAST_CONTRAST, Support
from napari_usseg.speckle.scenes import random_scan
from napari_usseg.workflow.contrast import Surroundings

SIMULATED, SPECKLE = 300, 60
GOOD, BAD, BAD_WEIGHT = 0.8, 0.7, 6  # Dice; a confident failure costs more than a needless check
ENGINES = ("snake", "variational")


def scans_to_judge(labelled, rng):
    """(image, mask, shows the structure) of real scans, simulated ones and pure speckle."""
    yield from ((image, mask, True) for image, mask in labelled)
    for _ in range(SIMULATED):
        scan = random_scan(rng)
        yield scan.image, rasterise(scan.contour, scan.image.shape), True
    for _ in range(SPECKLE):
        side = int(rng.integers(100, 500))
        waves = ndimage.gaussian_filter(
            rng.normal(size=(2, side, side)), (0, *rng.uniform(0, 4, 2))
        )
        disc = ol.as_points(side * (0.5 + 0.5j + rng.uniform(0.05, 0.5) * CIRCLE))
        yield np.hypot(*waves), rasterise(disc, (side, side)), False


def outlines_of(prior, image, given):
    """The contour, support and frame of each method's answer to one prompt."""
    frame, appearance = Frame(image), prior.learned.appearance
    prompt = make_prompt(frame.shape, frame.aspect, **given)
    frame.include(prompt)
    oriented = prior.orient(frame, prompt)[0]
    fit, support = find_candidates(appearance, frame, oriented)[0]
    yield prior.contour_of(oriented.field, fit.outlines), support, frame
    for engine in ENGINES:
        contour = anticlockwise(us.segment(image, **given, method=engine).contour)
        outline = ol.matched(ol.as_points(oriented.field.upright(contour)), CIRCLE, False)
        yield contour, support_for(appearance, frame, outline, oriented), frame


def observations(prior, scans, rng):
    """For each outline: its support, its log contrast and its Dice."""
    for image, mask, shown in scans:
        truth = ol.matched(anticlockwise(trace(mask)), CIRCLE, False)[None]
        for kind in ("point", "box"):
            points = ol.as_points(imitate_prompts(kind, truth, rng)[0])
            given = {kind: np.clip(points, 0, np.subtract(mask.shape, 1)).ravel()}
            try:
                answers = list(outlines_of(prior, image, given))
            except us.InputError:
                continue
            for contour, support, frame in answers:
                contrast = Surroundings.of(contour, frame).contrast()[0]
                dice = shown * us.dice(rasterise(contour, mask.shape), mask)
                yield *support, np.log(contrast + LEAST_CONTRAST), dice


def confidence_weights(table):
    """The bias, the weights and the contrast's weight, by logistic regression on `observations`."""
    terms, dice = np.c_[np.ones(len(table)), table[:, :-1]], table[:, -1]
    signs, importance = np.where(dice > GOOD, 1, -1), np.where(dice < BAD, BAD_WEIGHT, 1)
    fit = optimize.minimize(
        lambda weights: -importance @ special.log_expit(signs * (terms @ weights)),
        np.zeros(terms.shape[1]),
    )
    bias, *weights, contrast = fit.x.round(2).tolist()
    return bias, Support(*weights), contrast
