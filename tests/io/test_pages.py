import re

import numpy as np
import pytest

from napari_usseg.io.charts import Series, chart
from napari_usseg.io.headings import formatted, heading


@pytest.mark.parametrize("scale", [1e-3, 1, 1e5])
def test_a_chart_puts_points_where_its_axis_says_and_breaks_at_gaps(scale):
    values = np.array([3.1, 4.4, np.nan, -1.2, 0.3]) * scale
    svg = chart([Series(range(5), values, colour="red")], "x", "y")
    ticks = [
        (float(t.get("y")) - 4, float(t.text)) for t in svg.findall("text[@text-anchor='end']")
    ]
    path = svg.find("path[@stroke='red']").get("d")
    moves = re.findall(r"([ML])[\d.]+ ([\d.]+)", path)
    assert [move for move, _ in moves] == ["M", "L", "M", "L"]
    read = np.polyval(np.polyfit(*np.transpose(ticks), 1), [float(y) for _, y in moves])
    np.testing.assert_allclose(read, values[[0, 1, 3, 4]], atol=0.01 * scale)


def test_a_flat_curve_still_has_an_axis():
    assert len(chart([Series([0, 0], [0, 0])], "x", "y").findall("text[@text-anchor='end']")) > 1


def test_columns_are_shown_with_their_units():
    assert heading("edv_ml_per_m2") == "EDV (ml/m²)"
    assert heading("bsa_m2") == "BSA (m²)"
    assert heading("beats_used") == "Beats used"
    assert formatted("ef_pct", -0.01) == "0.0"
    assert formatted("diameter_mm", 3.456) == "3.46"
