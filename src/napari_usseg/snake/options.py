"""The snake's settings."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from napari_usseg.base.ranges import Formulation, between, check_fixed, check_options
from napari_usseg.speckle.noise import NoiseName, Polarity

# What the paper's formulation fixes.
_AS_PRINTED: dict[str, Any] = {
    "noise_model": "rayleigh",
    "hold": 0.0,
    "oriented": False,
    "laws": "global",
    "printed_curvature": True,
    "printed_region": True,
    "printed_projection": True,
}
# Sections 5.1 and 5.2: beta is 1 for regions and 10 for edges, whose search window is only said
# to be small. Its reach was chosen on three-lobed phantoms.
_PRINTED_SETTINGS: dict[str, dict[str, Any]] = {
    "region": {"smoothness": 1.0},
    "edge": {"smoothness": 0.1, "reach": 2},
}


@dataclass(frozen=True)
class SnakeOptions:
    """Settings of the multiscale snake of Mignotte & Meunier. `paper()` gives the printed ones.

    Attributes
    ----------
    energy : "region" or "edge"
        Follow the speckle's statistics (eq. 10), or the image's gradient (eq. 11).
    noise_model : "auto", "rayleigh", "loupas" or "gaussian"
        The speckle's distribution. "auto" is Rayleigh if `laws` is global, and otherwise Gaussian.
    polarity : "auto", "dark" or "bright"
        Whether the object is darker or brighter than what surrounds it.
    smoothness : float
        The weight of the curvature term (1 / beta). Raising it gives rounder outlines.
    hold : float
        The prior weight: how strongly the snake is drawn to the prior's outline or, without a
        prior, to the prompt. At 0 only the image moves it.
    levels : int, optional
        How many levels run, L + 1 in the paper; 1 is the finest alone. By default as many as the
        object's size allows, and in the paper's formulation no more than it prints.
    optimiser : "auto", "greedy" or "dp"
        "auto" is the paper's choice: greedy for the region energy, and dynamic programming for
        the edge energy.
    reach : int
        A node tries this many positions on each side along its normal. The paper's single-scale
        baseline is ``optimiser="dp", levels=1, reach=4``.
    oriented : bool
        The edge energy counts only the part of the gradient that crosses the contour.
    laws : "auto", "local" or "global"
        Let the noise models of both sides vary over the image, or keep ICE's everywhere. "auto" is
        global where the maximum-likelihood map shows a distinct region at the prompt. Elsewhere it
        is local and adds the edge energy, or uses that alone if both sides are equally bright.
    curve : "spline" or "polygon"
        Join the nodes by a cubic B-spline or by straight lines.
    resolution : int
        The most cells across the object at the finest level; in the paper's formulation, across
        the image. Raising it gives more nodes and finer detail, and takes longer.
    printed_curvature : bool
        Sum the turning angles as eq. 2 does, in place of their squares.
    printed_region : bool
        Score a band at each node as eq. 4 does, in place of the enclosed region.
    printed_projection : bool
        Pass each node to its best descendant on the next level, as Fig. 3 does.
    formulation : "extended" or "paper"
        "paper" reads the whole scan, starts from its maximum-likelihood map and weighs the terms
        as printed, with none of our additions. The paper's preset selects it.
    """

    energy: Literal["region", "edge"] = "region"
    noise_model: Literal["auto", NoiseName] = "auto"
    polarity: Polarity = "auto"
    smoothness: Annotated[float, between(0.0, 100.0)] = 1.0
    hold: Annotated[float, between(0.0, 100.0, label="Prior weight")] = 1.0
    levels: Annotated[int | None, between(1, 6)] = None
    optimiser: Literal["auto", "greedy", "dp"] = "auto"
    reach: Annotated[int, between(1, 10)] = 1
    oriented: bool = True
    laws: Literal["auto", "local", "global"] = "auto"
    curve: Literal["spline", "polygon"] = "spline"
    resolution: Annotated[int, between(16, 1024)] = 64
    printed_curvature: bool = False
    printed_region: bool = False
    printed_projection: bool = False
    formulation: Formulation = "extended"

    def __post_init__(self) -> None:
        check_options(self)
        if self.formulation == "paper":
            check_fixed(self, _AS_PRINTED)

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The method and settings that the paper prints, with any `changes`.

        By default that is the region snake round a dark object. ``paper(energy="edge")`` has the
        weight and the levels of the paper's radiographs.
        """
        energy = cls(energy=changes.get("energy", "region")).energy
        settings: dict[str, Any] = {"formulation": "paper", "polarity": "dark", "resolution": 1024}
        return cls(**settings | _AS_PRINTED | _PRINTED_SETTINGS[energy] | changes)
