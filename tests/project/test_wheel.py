import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pydicom.data import get_testdata_file

ROOT = Path(__file__).parents[2]

USE_THE_WHEEL = """
import importlib.metadata, sys
import numpy as np
import npe2
import napari_usseg as us

site = sys.argv[1]
assert us.__file__.startswith(site), us.__file__
assert us.dice(np.eye(4), np.ones((4, 4))) == 0.4
assert not {"napari", "qtpy"} & set(sys.modules)

distribution = importlib.metadata.distribution("napari-usseg")
assert str(distribution.locate_file("")).startswith(site)
assert distribution.entry_points.select(group="console_scripts")["napari-usseg"].load()
assert "CC-BY-NC-SA-4.0" in distribution.metadata["License-Expression"]
terms = distribution.read_text("licenses/LICENSE-MODELS.md")
models = [file.name for file in distribution.files if file.suffix == ".usprior"]
assert "heart.usprior" in models and all(model in terms for model in models)
assert us.heart_prior().has_appearance and us.general_prior().has_appearance
manifest = npe2.PluginManifest.from_distribution("napari-usseg")
assert manifest.contributions.widgets
manifest.validate_imports()
for name in us.__all__:
    getattr(us, name)
ours = [module for name, module in sys.modules.items() if name.startswith("napari_usseg")]
assert all(module.__file__.startswith(site) for module in ours)
"""

# The command, with no network and none of the packages that only the development group brings.
RUN_OFFLINE = """
import importlib.metadata, sys

def refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise RuntimeError("There is no network.")

sys.addaudithook(refuse_network)
sys.modules.update(dict.fromkeys(["cv2", "SimpleITK", "maxflow", "PyQt6", "pytest", "data_store"]))
importlib.metadata.entry_points(group="console_scripts")["napari-usseg"].load()()
"""


def install(requirement, site):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *offline]
    subprocess.run([*pip, "--target", site, requirement], check=True)
    return site


def files_of(folder):
    package = folder / "napari_usseg"
    found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(package): path.read_bytes() for path in found if path.is_file()}


def run_from(site, program, *arguments):
    line, environment = [sys.executable, "-c", program], os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([*line, *arguments], cwd=site.parent, env=environment, check=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder outside the checkout, with the wheel installed in it."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return install(next(folder.glob("*.whl")), folder / "site")


def test_the_wheel_is_complete_and_works_outside_the_checkout(site):
    assert files_of(site) == files_of(ROOT / "src")
    run_from(site, USE_THE_WHEEL, site)


def test_the_installed_command_analyses_offline(site, tmp_path):
    scan = get_testdata_file("color3d_jpeg_baseline.dcm")
    run_from(site, RUN_OFFLINE, "analyse", scan, "--out", tmp_path)
    assert 40 < pd.read_csv(tmp_path / "patients.csv").ef_pct.item() < 80
    assert len(list(tmp_path.glob("reports/*.html"))) == 1


def test_a_git_url_installs_the_same_files(tmp_path):
    """The working tree is committed to a repository of its own, under the same ignore rules."""
    (repository := tmp_path / "repository").mkdir()
    git = ["git", f"--git-dir={repository / '.git'}", f"--work-tree={ROOT}"]
    git += ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=no"]
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    for command in (["add", "--all"], ["commit", "--quiet", "--no-verify", "--message=test"]):
        subprocess.run([*git, *command], cwd=ROOT, check=True)
    site = install(f"git+{repository.as_uri()}", tmp_path / "site")
    assert files_of(site) == files_of(ROOT / "src")
