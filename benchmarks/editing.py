"""What a hand correction gains: `python benchmarks/editing.py DATA [--split train] [--prior FILE]`.

A simulated user drags the outline's worst vertex onto the nearest point of the expert's border,
three times over.
"""

import time

import datasets
import numpy as np
from arguments import parser_for
from report import table

import napari_usseg as us
from napari_usseg.geometry.contours import nearest_on, points_at
from napari_usseg.geometry.masks import rasterise, trace
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.constraints.apply import apply_constraints
from napari_usseg.workflow.editing import editable
from napari_usseg.workflow.task import Edits

CORRECTIONS = 3


def move_vertex(case, contour, pins, vertex, prior):
    moved = contour.copy()
    moved[vertex] = pins[-1]
    return moved


def bend_blindly(case, contour, pins, vertex, prior):
    return apply_constraints(contour, Edits(pins), Frame(case.image, case.spacing))


def refit(case, contour, pins, vertex, prior):
    return us.refit(
        case.image, contour, pins, spacing=case.spacing, prior=prior, dragged_from=contour[vertex]
    )


RESPONSES = {
    "move the vertex alone": move_vertex,
    "bend, image ignored": bend_blindly,
    "`refit`": refit,
}


def correct(case, contour, respond, prior):
    """Dice before and after each correction, and the mean seconds that one took."""
    border, pins = trace(case.mask), np.empty((0, 2))
    outlines, seconds = [contour], 0.0
    for _ in range(CORRECTIONS):
        distances, positions = nearest_on(border, outlines[-1])
        worst = distances.argmax()
        pins = np.vstack((pins, points_at(border, positions[[worst]])))
        began = time.process_time()
        outlines.append(respond(case, outlines[-1], pins, worst, prior))
        seconds += time.process_time() - began
    scores = [us.dice(rasterise(each, case.mask.shape), case.mask) for each in outlines]
    return *scores, seconds / CORRECTIONS


def main():
    parser = parser_for(__doc__, "data", "--split", "--every")
    parser.add_argument("--prior", type=us.load_prior, help="a prior for the ventricle")
    arguments = parser.parse_args()
    rows = []
    for name in ("ventricle", "carotid"):
        prior = arguments.prior if name == "ventricle" else None
        cases = datasets.load(arguments.data, name, arguments.split, arguments.every)
        starts = [
            us.segment(case.image, spacing=case.spacing, prior=prior, **case.prompts["box"])
            for case in cases
        ]
        for label, respond in RESPONSES.items():
            runs = np.array(
                [
                    correct(case, editable(start.contour), respond, prior)
                    for case, start in zip(cases, starts, strict=True)
                ]
            )
            milliseconds = f"{1000 * np.median(runs[:, -1]):.1f}"
            rows.append([name, label, *runs[:, :-1].mean(axis=0), milliseconds])
    header = ["set", "response", "Dice at first", "1 correction", "2", "3", "ms"]
    table("Hand corrections", header, rows)


if __name__ == "__main__":
    main()
