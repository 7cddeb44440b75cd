from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import napari_usseg as us
from napari_usseg.batch.cli import app
from napari_usseg.batch.segmentation import outlining
from napari_usseg.io.masks import write_mask
from napari_usseg.speckle.phantoms import beating_ventricle, ventricle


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
        alone = [] if line.startswith(("train", "compare")) else ["--workers", "1"]
        result = CliRunner().invoke(app, [*line.split(), *alone], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@pytest.fixture
def cine(tmp_path, monkeypatch):
    """Work in a folder whose `cines` holds one beat and its labels; gives the phantom."""
    monkeypatch.chdir(tmp_path)
    phantom = beating_ventricle(frames=12, size=128)
    Path("cines").mkdir()
    write_mask("cines/a.tif", phantom.image, spacing=phantom.spacing, frame_time=1 / 12)
    write_mask("cines/a_gt.nii.gz", phantom.mask)
    return phantom


@pytest.fixture
def results():
    """Read an output folder's table."""
    return lambda folder="out": pd.read_csv(f"{folder}/results.csv")


@pytest.fixture
def snapshot():
    """Read every visible file of an output folder."""

    def read(folder="out"):
        files = (path for path in Path(folder).rglob("*") if ".napari-usseg" not in path.parts)
        return {path.relative_to(folder): path.read_bytes() for path in files if path.is_file()}

    return read


@pytest.fixture
def segmented(monkeypatch):
    """The prompts with which `segment` was called."""
    calls = []
    monkeypatch.setattr(
        outlining,
        "segment",
        lambda image, **given: calls.append(given) or us.segment(image, **given),
    )
    return calls
