"""A heart analysis' evidence as plain data, so that it can be corrected without its frames."""

from typing import Any

import numpy as np

from napari_usseg.base.types import Array, Shape
from napari_usseg.measure.beats import RESTART, REVERSAL
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.heart.evidence import Evidence
from napari_usseg.workflow.heart.observations import Observations
from napari_usseg.workflow.tracking.cine import Cine

_DECIMALS = 4


def encode_evidence(evidence: Evidence) -> dict[str, Any]:
    """Lists and numbers for JSON. They hold no pixels."""
    seen, field = evidence.seen, evidence.seen.field
    arrays = {
        "aspect": field.aspect,
        "turn": ol.as_points(np.array(field.turn)),
        "probe": ol.as_points(np.array(field.probe)),
        "depth": field.depth,
        "sector": evidence.cine.first.sector,
        "outlines": ol.as_points(evidence.sets),
        "motion": ol.as_points(seen.motion),
        "correlation": seen.correlation,
        "confidence": evidence.confidence,
        "classes": evidence.classes,
    }
    content = {name: np.asarray(a, float).round(_DECIMALS).tolist() for name, a in arrays.items()}
    for frame, kind in seen.breaks.items():
        content.setdefault(f"{kind}s", []).append(frame)
    return content | {"lost": evidence.lost.tolist(), "is_heart": evidence.is_heart}


def decode_evidence(content: dict[str, Any], prior: Prior, count: int, shape: Shape) -> Evidence:
    """The evidence of `count` frames of `shape`. Content that does not fit raises `ValueError`."""

    def array(name: str, *sizes: int) -> Array:
        return np.asarray_chkfinite(content[name], float).reshape(sizes)

    cine = Cine([np.eye(*shape, dtype=np.uint8)] * count, 0, None, None)  # its pixels are not read
    cine.first.sector = array("sector", -1, 2)
    turn, probe = (complex(*array(name, 2)) for name in ("turn", "probe"))
    field = Field(array("aspect", 2), turn, probe, float(content["depth"]), None)
    lost = array("lost", count).astype(bool)
    motion = ol.as_complex(array("motion", count, ol.POINTS, 2))
    breaks = {
        int(frame): kind
        for kind in (RESTART, REVERSAL)
        if f"{kind}s" in content
        for frame in array(f"{kind}s", -1)
    }
    borders = len(prior.learned.structures.borders)
    return Evidence(
        cine,
        prior,
        Observations(field, motion, array("correlation", count), lost, breaks),
        ol.as_complex(array("outlines", count, borders, ol.POINTS, 2)),
        array("confidence", count),
        lost,
        array("classes", -1),
        bool(content["is_heart"]),
    )
