"""The snake's settings."""

from dataclasses import dataclass

from napari_usseg.base.ranges import check_options
from napari_usseg.speckle.noise import NOISE_MODELS, POLARITIES

CHOICES = {
    "energy": ("region", "edge"),
    "optimiser": ("auto", "greedy", "dp"),
    "noise_model": ("auto", *NOISE_MODELS),
    "polarity": POLARITIES,
    "laws": ("auto", "local", "global"),
    "curve": ("spline", "polygon"),
}
LIMITS = {
    "smoothness": (0.0, 100.0),
    "hold": (0.0, 100.0),
    "levels": (1, 6),
    "reach": (1, 10),
    "resolution": (16, 1024),
}


@dataclass(frozen=True)
class SnakeOptions:
    """Settings of the multiscale snake of Mignotte & Meunier.

    Attributes
    ----------
    energy : "region" or "edge"
        Follow the speckle's statistics (eq. 10), or the image's gradient (eq. 11).
    noise_model : "auto", "rayleigh", "loupas" or "gaussian"
        "auto" is Rayleigh for global laws and Gaussian for local ones.
    polarity : "auto", "dark" or "bright"
        Whether the object is darker or brighter than what surrounds it.
    smoothness : float
        The weight of the curvature term (1 / beta). Raising it gives rounder outlines.
    hold : float
        The weight of the prior's outline or, without a prior, of the prompt. 0 frees the snake.
    levels : int, optional
        How many levels run, L + 1 in the paper; 1 is the finest alone. By default as many as the
        object's size allows.
    optimiser : "auto", "greedy" or "dp"
        "auto" is the paper's choice: greedy for the region energy, and dynamic programming for
        the edge energy.
    reach : int
        A node tries this many positions on each side along its normal. The paper's single-scale
        baseline is ``optimiser="dp", levels=1, reach=4``.
    oriented : bool
        The edge energy counts only the part of the gradient that crosses the contour.
    laws : "auto", "local" or "global"
        Let the two laws vary over the image, or keep ICE's two laws everywhere as the paper does.
        "auto" is global where ICE's laws show a distinct pool at the prompt. Elsewhere it is local
        and adds the edge energy, or uses that alone if both sides are equally bright.
    curve : "spline" or "polygon"
        Join the nodes by a cubic B-spline or by straight lines.
    resolution : int
        The most cells across the object at the finest level. Raising it gives more nodes and
        finer detail on large objects, and takes longer.
    printed_curvature, printed_region, printed_projection : bool
        Use eq. 2, eq. 4 or the choice of descendants (Fig. 3) as printed, in place of the default.
    """

    energy: str = "region"
    noise_model: str = "auto"
    polarity: str = "auto"
    smoothness: float = 1.0
    hold: float = 1.0
    levels: int | None = None
    optimiser: str = "auto"
    reach: int = 1
    oriented: bool = True
    laws: str = "auto"
    curve: str = "spline"
    resolution: int = 64
    printed_curvature: bool = False
    printed_region: bool = False
    printed_projection: bool = False

    def __post_init__(self) -> None:
        check_options(self, CHOICES, LIMITS)
