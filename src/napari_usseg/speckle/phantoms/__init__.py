"""Synthetic scans with known answers, for samples, tests and examples."""

from napari_usseg.speckle.phantoms.artery import ArteryCine
from napari_usseg.speckle.phantoms.heart import HeartPhantom, beating_heart
from napari_usseg.speckle.phantoms.single import (
    BEAT_SECONDS,
    Phantom,
    beating_ventricle,
    pulsing_vessel,
    three_lobes,
    ventricle,
    vessel,
)

__all__ = [
    "BEAT_SECONDS",
    "ArteryCine",
    "HeartPhantom",
    "Phantom",
    "beating_heart",
    "beating_ventricle",
    "pulsing_vessel",
    "three_lobes",
    "ventricle",
    "vessel",
]
