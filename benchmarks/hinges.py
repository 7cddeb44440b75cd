"""How well the mitral hinges are found on an outline: `python benchmarks/hinges.py DATA`.

The outlines are the experts' cavities. The reference is the pair of hinge prompts, which carry
noise of 1.5 mm on each axis, so even exact hinges would be 1.88 mm from them on average.
"""

from dataclasses import fields, replace

import datasets
import numpy as np
from arguments import parser_for
from report import table

from napari_usseg.geometry.base_line import BaseWeights, base_corners
from napari_usseg.geometry.contours import points_at
from napari_usseg.geometry.masks import trace

FAR_MM = 10


def lowest_corners(contour):
    """The blind guess: the points that reach furthest down and to each side."""
    return contour[(contour @ np.array([[1, 1], [-1, 1]])).argmax(axis=0)]


def with_weights(weights):
    return lambda contour: points_at(contour, base_corners(contour, weights))


def errors(find, contour, hinges):
    found = find(contour)
    return min((np.hypot(*(found[::way] - hinges).T) for way in (1, -1)), key=sum)


def main():
    arguments = parser_for(__doc__, "data", "--split").parse_args()
    cases = [
        (
            trace(case.mask) * case.spacing,
            np.multiply(case.prompts["landmarks"]["landmarks"][1:], case.spacing),
        )
        for case in datasets.load(arguments.data, "ventricle", arguments.split)
    ]
    methods = {"lowest corners": lowest_corners, "`base_corners`": with_weights(BaseWeights())}
    for term in fields(BaseWeights):
        methods[f"without `{term.name}`"] = with_weights(replace(BaseWeights(), **{term.name: 0}))
    rows = []
    for name, find in methods.items():
        mm = np.array([errors(find, *case) for case in cases])
        far = np.count_nonzero(mm.max(axis=1) > FAR_MM)
        rows.append(
            [name, f"{mm.mean():.2f}", f"{np.quantile(mm, 0.95):.2f}", f"{far} of {len(mm)}"]
        )
    table("Hinges", ["", "mean mm", "95th percentile", f"a hinge over {FAR_MM} mm off"], rows)


if __name__ == "__main__":
    main()
