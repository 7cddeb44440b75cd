import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from napari_usseg.batch.cli import app
from napari_usseg.speckle.phantoms import ventricle


@pytest.fixture(scope="session")
def phantoms():
    return [ventricle(size=128, seed=seed) for seed in range(6)]


@pytest.fixture
def cohort(tmp_path, monkeypatch, phantoms):
    """Work in a folder with `images`, `labels` and `cases.csv`; gives the rows of that table."""
    monkeypatch.chdir(tmp_path)
    rows = []
    for number, phantom in enumerate(phantoms):
        for folder, pixels in (("images", phantom.image), ("labels", phantom.mask)):
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/echo{number}.png")
        box = *phantom.contour.min(axis=0), *phantom.contour.max(axis=0)
        rows.append((f"echo{number}", f"p{number // 2}", 0.9, *phantom.contour.mean(axis=0), *box))
    columns = "name group mm_per_pixel click_row click_col box_top box_left box_bottom box_right"
    table = pd.DataFrame(rows, columns=columns.split()).round(1)
    table.to_csv("cases.csv", index=False)
    return table


@pytest.fixture
def run():
    """Run a command line in this process, check its exit status, and give what it printed."""

    def invoke(line, status=0):
        alone = [] if line.startswith("train") else ["--workers", "1"]
        result = CliRunner().invoke(app, [*line.split(), *alone], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
