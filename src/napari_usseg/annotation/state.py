"""All that a reading holds beside its records, and its form in a study file."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from napari_usseg.annotation.priors import reference_to
from napari_usseg.base.checks import check_choice, check_points, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.palette import check_colour, colour_of
from napari_usseg.base.types import Array, PointsLike, Shape, SpacingLike
from napari_usseg.geometry.contours import path_length
from napari_usseg.io.json_pieces import ConstantDict
from napari_usseg.measure.strain import WALLS
from napari_usseg.measure.tables import STRUCTURES, Row, units_of
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.heart.analysis import HeartAnalysis
from napari_usseg.workflow.heart.evidence import Evidence
from napari_usseg.workflow.heart.stored import decode_evidence

Kind: TypeAlias = Literal["heart", "vessel", "structure"]
KINDS = get_args(Kind)


@dataclass(frozen=True)
class Structure:
    """What one label stands for.

    Attributes
    ----------
    name : str
    colour : str
        As "#rrggbb".
    prior : Prior or None
        Its own prior. With None it uses the chosen one.
    measure : "ventricle", "vessel" or "other"
    wraps : int or None
        The label of the structure that it lies round, as a wall does its cavity.
    """

    name: str
    colour: str
    prior: Prior | None = None
    measure: str = "other"
    wraps: int | None = None

    @classmethod
    def unnamed(cls, label: int) -> "Structure":
        """Of a label that nobody has described."""
        return cls(f"structure {label}", colour_of(label))

    def __post_init__(self) -> None:
        check_choice(self.measure, STRUCTURES, "measurement")
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError("A structure needs a name.")
        check_colour(self.colour)


class Caliper(NamedTuple):
    """A length between two points, or the angle at the second of three."""

    frame: int
    points: Array

    @classmethod
    def checked(cls, frame: int, points: PointsLike) -> "Caliper":
        """From what the caller gave."""
        ends = check_points(points, "caliper").copy()
        if len(ends) not in (2, 3) or not np.diff(ends, axis=0).any(axis=1).all():
            raise InputError("A caliper has two different points for a length, three for an angle.")
        ends.flags.writeable = False
        return cls(frame, ends)

    def row(self, spacing: SpacingLike) -> Row:
        """Its frame, and its length or angle in real proportions."""
        points = self.points * pixel_size(spacing)
        if len(points) == 2:
            return {"frame": self.frame, f"length_{units_of(spacing)[0]}": path_length(points)}
        first, second = (points[::2] - points[1]) @ np.array([1, 1j])
        return {"frame": self.frame, "angle_deg": abs(float(np.angle(first / second, deg=True)))}


@dataclass(frozen=True, eq=False)
class HeartEvidence:
    """The heart model's outlines, motion and confidence, before any correction.

    `content` is their form in a study file. `analyses` caches the latest corrected versions.
    """

    evidence: Evidence
    content: ConstantDict
    analyses: dict[Hashable, HeartAnalysis] = field(default_factory=dict)

    @classmethod
    def of(cls, content: dict[str, Any], prior: Prior, count: int, shape: Shape) -> "HeartEvidence":
        """From what `encode_evidence` gave. Arrays spare the garbage collector a list a point."""
        arrays = {name: np.array(each) for name, each in content.items() if isinstance(each, list)}
        stored = ConstantDict(content | arrays | {"prior": reference_to(prior)})
        return cls(decode_evidence(stored, prior, count, shape), stored)


@dataclass(frozen=True, eq=False)
class ReadingState:
    """All that a reading holds beside its records. It is immutable, so undo steps share it.

    Attributes
    ----------
    kind : "heart", "vessel", "structure" or None
        How the scan was analysed.
    labels : tuple of int
        The structures of that analysis: the cavity, wall and atrium; a vessel's walls; or one.
    structures : dict
        The `Structure` of each label that has been described.
    heart : HeartEvidence or None
        With it, the heart's outlines on frames that are no keyframes follow from the keyframes.
    model : dict
        The version and the model that made the analysis, as `provenance` gives them.
    view, phases, baseline, release
        As the user stated them.
    left_out : tuple of float
        A frame halfway through each beat that is left out. Corrections may renumber the beats.
    calipers : tuple of Caliper
    """

    kind: Kind | None = None
    labels: tuple[int, ...] = ()
    structures: Mapping[int, Structure] = field(default_factory=dict)
    heart: HeartEvidence | None = None
    model: Mapping[str, Any] = field(default_factory=dict)
    view: str | None = None
    phases: tuple[tuple[int, int], ...] = ()
    baseline: tuple[float, float] | None = None
    release: float | None = None
    left_out: tuple[float, ...] = ()
    calipers: tuple[Caliper, ...] = ()

    @property
    def is_heart_or_vessel(self) -> bool:
        """Whether the analysis measures its `labels` together."""
        return self.kind in ("heart", "vessel")

    @property
    def priors(self) -> list[Prior]:
        """Every prior that it refers to."""
        priors = [each.prior for each in self.structures.values() if each.prior]
        return [*priors, self.heart.evidence.prior] if self.heart else priors

    def without_analysis_of(self, label: int) -> "ReadingState":
        """The state once a structure's outlines no longer come from the analysis."""
        return replace(self, heart=None, model={}) if label in self.labels else self

    def encode(self) -> dict[str, Any]:
        """Plain data for `Study.analysis`."""
        structures = {
            str(label): vars(each) | {"prior": each.prior and reference_to(each.prior)}
            for label, each in self.structures.items()
        }
        heart = self.heart and self.heart.content
        calipers = [each._asdict() for each in self.calipers]
        return vars(self) | {"structures": structures, "heart": heart, "calipers": calipers}

    @classmethod
    def decode(
        cls, content: Mapping[str, Any], priors: Mapping[str, Prior], count: int, shape: Shape
    ) -> "ReadingState":
        """From `encode`. A heart whose prior is not among `priors` is left as plain outlines."""
        try:
            return cls._decode(cls().encode() | dict(content), priors, count, shape)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"The study's analysis is damaged: {error}") from None

    @classmethod
    def _decode(
        cls, content: dict[str, Any], priors: Mapping[str, Prior], count: int, shape: Shape
    ) -> "ReadingState":
        for name, choices in (("kind", KINDS), ("view", tuple(WALLS))):
            if content[name] is not None:
                check_choice(content[name], choices, name)
        heart, baseline = content["heart"], content["baseline"]
        prior = priors.get(heart["prior"]) if heart else None
        return cls(
            content["kind"],
            tuple(map(int, content["labels"])),
            {
                int(label): replace(
                    Structure.unnamed(int(label)), **each | {"prior": priors.get(each.get("prior"))}
                )
                for label, each in content["structures"].items()
            },
            HeartEvidence.of(heart, replace(prior, chosen=0), count, shape) if prior else None,
            dict(content["model"]),
            content["view"],
            tuple((int(ed), int(es)) for ed, es in content["phases"]),
            baseline and (float(baseline[0]), float(baseline[1])),
            content["release"],
            tuple(map(float, content["left_out"])),
            tuple(Caliper.checked(int(c["frame"]), c["points"]) for c in content["calipers"]),
        )


def prior_references(content: Mapping[str, Any]) -> Iterator[str]:
    """The priors that the result of `ReadingState.encode` refers to."""
    for part in (content.get("heart"), *content.get("structures", {}).values()):
        if isinstance(part, dict) and part.get("prior"):
            yield str(part["prior"])
