"""The default data term: smooth intensities, a calibrated weight and a bound on each cell."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.filters import blur
from napari_usseg.speckle.noise import cost_difference, fit_noise_models
from napari_usseg.variational.options import VariationalOptions

# Tuned by hand on the training ventricles, carotids and heads, and on the phantoms.
BETA, DELTA = 2.0, 3.0  # beside this term, at a smoothness and a shape weight of 1
_REACH = 0.4  # of the smooth intensities, in region sizes
_RIM = 0.15  # in region sizes; it counts less towards the inside's intensity
_PATCH = 0.05  # over which noise is measured, in region sizes
_WEAKEST_DATA = 1.3  # the least mean evidence for a cell to lie on its own side
_STRONGEST_DATA = 3.0  # no cell counts for more, however bright


def calibrated_data_term(amplitudes: Array, options: VariationalOptions, region: Array) -> Array:
    """D_in - D_out at the intensities that fit `region` best, scaled and bounded."""
    size = np.count_nonzero(region) ** 0.5
    reach = _REACH * size if options.intensities == "smooth" else None
    # A rough start takes in some of the wall, which must not pass for the inside.
    core = region * np.square(np.square(blur(region.astype(np.float32), _RIM * size)))
    inside, outside = fit_noise_models(
        options.noise_model, amplitudes, [core, ~region], reach, options.sigma
    )
    difference = cost_difference(amplitudes, inside, outside)
    if options.polarity != "auto":
        difference *= (inside.level < outside.level) == (options.polarity == "dark")
    weight = _weight(difference, region, ~np.isnan(amplitudes), _PATCH * size)
    return _STRONGEST_DATA * np.tanh(difference * (weight / _STRONGEST_DATA))


def _weight(difference: Array, region: Array, known: Array, patch: float) -> float:
    """How much the data term counts, so that one setting suits every image and noise model.

    The noise models take cells to be independent, which tissue is not. So the weight is that of a
    calibrated log-likelihood ratio whose noise is measured over patches, above a fixed floor.
    """
    parts = region & known, ~region & known
    if not all(part.any() for part in parts):
        return 0.0
    inner, outer = (difference[part].mean() for part in parts)
    separation = float(outer - inner)
    if separation < 1e-3:
        return 0.0
    patches = blur((difference - np.where(region, inner, outer)) * known, patch)
    variance = 4 * np.pi * patch**2 * float(np.vdot(patches, patches)) / np.count_nonzero(known)
    return float(2 * _WEAKEST_DATA / separation + separation / (variance + 1e-6))
