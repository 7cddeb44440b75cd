import os
import subprocess
import sys
import zipfile
from pathlib import Path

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
assert us.heart_prior().has_appearance
manifest = npe2.PluginManifest.from_distribution("napari-usseg")
assert manifest.contributions.widgets
manifest.validate_imports()
for name in us.__all__:
    getattr(us, name)
ours = [module for name, module in sys.modules.items() if name.startswith("napari_usseg")]
assert all(module.__file__.startswith(site) for module in ours)
"""


def test_the_wheel_is_complete_and_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)

    def files(package):
        found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(package) for path in found if path.is_file()}

    assert files(site / "napari_usseg") == files(ROOT / "src" / "napari_usseg")
    environment = os.environ | {"PYTHONPATH": str(site)}
    use = [sys.executable, "-c", USE_THE_WHEEL, site]
    subprocess.run(use, cwd=tmp_path, env=environment, check=True)
