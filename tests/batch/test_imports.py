"""Imports take most of the time of a run on one file, so each command's are held to a list."""

import subprocess
import sys

import pytest
from pydicom import examples

RUN = """
import sys
from napari_usseg.batch.cli import app

try:
    app()
except SystemExit as end:
    print(end.code, *sys.modules)
"""
SLOW = {"dask", "distributed", "matplotlib", "napari", "openpyxl", "pandas", "pint", "skimage"}
SLOW |= {f"scipy.{each}" for each in ("interpolate", "linalg", "ndimage", "optimize", "signal")}
SLOW |= {"scipy.spatial", "scipy.stats"}


@pytest.mark.parametrize(
    "line",
    [
        ["segment", "images/echo0.png", "--prompts", "cases.csv", "--prompt", "click"],
        ["segment", "images/echo0.png", "--prior", "heart"],
        ["analyse", str(examples.get_path("ybr_color"))],
    ],
    ids=["click", "heart model", "analyse"],
)
def test_one_file_needs_no_slow_import(cohort, line):
    command = [sys.executable, "-c", RUN, *line, "--out", "out", "--workers", "1"]
    status, *modules = subprocess.check_output(command, text=True).splitlines()[-1].split()
    assert (status, SLOW.intersection(modules)) == ("0", set())
