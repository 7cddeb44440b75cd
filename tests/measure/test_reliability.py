import numpy as np
import pytest
from scipy import stats

from napari_usseg import InputError
from napari_usseg.measure.reliability import bland_altman, icc

# Six targets and four judges: the worked example of Shrout and Fleiss (1979).
JUDGES = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]


def test_the_icc_is_that_of_the_worked_example():
    expected = {"icc": 0.2897638, "icc_low": 0.0187865, "icc_high": 0.7610844}
    assert icc([*JUDGES, [1, np.nan, 1, 1]]) == pytest.approx(expected, abs=1e-6)


def test_the_interval_holds_the_true_icc_95_times_in_100():
    rng, truth = np.random.default_rng(0), 9 / (9 + 0.25 + 4)
    tables = rng.normal(0, 3, (600, 30, 1)) + rng.normal(0, 0.5, (600, 1, 2))
    rows = [icc(table + rng.normal(0, 2, table.shape)) for table in tables]
    assert 0.91 < np.mean([row["icc_low"] < truth < row["icc_high"] for row in rows]) < 0.98


def test_a_constant_offset_lowers_the_icc():
    values = np.arange(5.0)  # their variance is 2.5
    assert icc(np.transpose([values, values])) == {"icc": 1, "icc_low": 1, "icc_high": 1}
    assert icc(np.transpose([values, values + 2]))["icc"] == pytest.approx(2.5 / (2.5 + 2))
    assert icc(np.ones((4, 2)))["icc"] is None


def test_the_bias_has_the_interval_of_a_paired_t_test():
    first, second = np.random.default_rng(1).normal(50, 5, (2, 12))
    row = bland_altman([*first, np.nan], [*second, 1])
    interval = stats.ttest_rel(second, first).confidence_interval()
    assert (row["n"], row["bias_low"], row["bias_high"]) == pytest.approx((12, *interval))
    row = bland_altman([10, 20, 30], [11, 23, 35])
    assert (row["limit_low"], row["limit_high"]) == pytest.approx((3 - 3.92, 3 + 3.92))


@pytest.mark.parametrize("values", [([1, 2], [1, 2]), ([1, 2, 3], [1, 2]), ([1, 2, np.nan],) * 2])
def test_too_few_pairs_are_refused(values):
    with pytest.raises(InputError, match="patient"):
        bland_altman(*values)
