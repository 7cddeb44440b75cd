"""Agreement between observers over many patients: Bland-Altman limits and the ICC."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtri, stdtrit

from napari_usseg.base.checks import as_numbers
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.measure.tables import Row

FEWEST_PATIENTS = 3
_UPPER_TAIL = 0.975  # of a 95% interval
_LIMIT_SDS = 1.96


def bland_altman(first: ArrayLike, second: ArrayLike) -> Row:
    """The bias and the 95% limits of agreement of `second - first`, one value for each patient.

    Patients who lack either value, as NaN, are left out. The row holds `n`, `bias`, its 95%
    confidence interval `bias_low` and `bias_high`, the differences' `sd`, and `limit_low` and
    `limit_high`, which lie 1.96 standard deviations from the bias.
    """
    if np.shape(first) != np.shape(second) or np.ndim(first) != 1:
        raise InputError("Both observers need one value for each patient.")
    differences = np.diff(_complete_rows(np.transpose([first, second])))[:, 0]
    n, bias, sd = len(differences), float(differences.mean()), float(differences.std(ddof=1))
    margin = float(stdtrit(n - 1, _UPPER_TAIL)) * sd / n**0.5
    return {
        "n": n,
        "bias": bias,
        "bias_low": bias - margin,
        "bias_high": bias + margin,
        "sd": sd,
        "limit_low": bias - _LIMIT_SDS * sd,
        "limit_high": bias + _LIMIT_SDS * sd,
    }


def icc(ratings: ArrayLike) -> Row:
    """ICC(2,1) of a (patients, observers) table: two-way random, absolute agreement, one reading.

    The row holds `icc` and its 95% confidence interval, `icc_low` and `icc_high`, as in Shrout and
    Fleiss (1979). Patients with a NaN are left out. If the patients do not differ, all are None.
    """
    table = _complete_rows(ratings)
    n, k = table.shape
    if not np.ptp(table, axis=0).any():
        return dict.fromkeys(("icc", "icc_low", "icc_high"))
    by_patient, by_observer = table.mean(axis=1), table.mean(axis=0)
    residuals = table - by_patient[:, None] - by_observer + table.mean()
    # The mean squares of a two-way analysis of variance.
    patients, observers = k * by_patient.var(ddof=1), n * by_observer.var(ddof=1)
    error = (residuals**2).sum() / ((n - 1) * (k - 1))
    noise = k * observers + (k * n - k - n) * error

    def icc_at(ratio: float) -> float:
        return float(n * (ratio * patients - error) / (noise + n * ratio * patients))

    value = low = high = icc_at(1.0)
    if value < 1:
        # Satterthwaite's degrees of freedom for the mixture of the two mean squares.
        a, b = k * value * observers, (n * (1 + (k - 1) * value) - k * value) * error
        freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)) or np.nan)
        low = icc_at(1 / fdtri(n - 1, freedom, _UPPER_TAIL))
        high = icc_at(fdtri(freedom, n - 1, _UPPER_TAIL))
    known = np.isfinite([low, high]).all()
    return {"icc": value, "icc_low": low if known else None, "icc_high": high if known else None}


def _complete_rows(ratings: ArrayLike) -> Array:
    table = as_numbers(ratings, "ratings").astype(float)
    if table.ndim != 2 or table.shape[1] < 2:
        raise InputError("The ratings need a row for each patient, and two observers or more.")
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < FEWEST_PATIENTS:
        raise InputError(
            f"Agreement needs {FEWEST_PATIENTS} patients with both values; there are {len(table)}."
        )
    return table
