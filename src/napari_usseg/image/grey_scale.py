"""Grey levels as amplitudes, free of the image's offset and gain."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array

FAINTEST = 1 / 512
"""The smallest amplitude: half a grey level of an 8-bit image. At 0 the densities are singular."""

_STRAY_SHARE = 0.002  # of the pixels, at each end of the grey scale


@dataclass(frozen=True)
class GreyScale:
    """Grey level `black` is amplitude 0, and `black + span` is amplitude 1."""

    black: float
    span: float

    @classmethod
    def of(
        cls, values: Array, strays: tuple[float, float] = (_STRAY_SHARE, _STRAY_SHARE)
    ) -> "GreyScale":
        """The range of `values`, leaving out NaN and the shares `strays` at the two ends."""
        known = values[np.isfinite(values)]
        if known.size == 0:
            return cls(0.0, 1.0)
        dark, bright = (int(share * known.size) for share in strays)
        known.sort()
        black = float(known[dark])
        return cls(black, float(known[-1 - bright]) - black or float(known[-1]) - black or 1.0)

    def amplitudes(self, values: Array) -> Array:
        """Grey levels as float32 amplitudes, at least `FAINTEST`. NaN stays NaN."""
        return np.maximum((values - self.black) / self.span, FAINTEST).astype(np.float32)


def check_not_blank(grey: Array) -> None:
    """Refuse grey levels that, apart from NaN, are all the same."""
    if not np.fmin.reduce(grey, axis=None) < np.fmax.reduce(grey, axis=None):
        raise InputError("The image is blank there: it has no two different grey levels.")
