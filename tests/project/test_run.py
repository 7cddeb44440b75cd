import importlib.util
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A copy of run.py in an empty project, which records commands in place of running them."""
    for name in ("run.py", "requirements.txt", "pyproject.toml"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    spec = importlib.util.spec_from_file_location("run", tmp_path / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.commands, module.failing = [], None

    def succeeds(*command, **options):
        module.commands.append(command)
        module.PYTHON.parent.mkdir(parents=True, exist_ok=True)
        module.PYTHON.touch()
        return module.failing not in command

    module.succeeds = succeeds
    monkeypatch.setattr("shutil.which", lambda program: program != "Xvfb")
    return module


def test_set_up_runs_once_and_again_when_the_lock_changes(run):
    run.prepare_environment()
    assert "venv" in run.commands[0]
    run.commands.clear()
    run.prepare_environment()
    assert run.commands == []
    run.LOCK.write_text("numpy==2.0.0\n")
    run.prepare_environment()
    assert any(run.LOCK in command for command in run.commands)


def test_the_demo_installs_no_development_tools_and_repeats_no_install(run):
    def installed(purpose):
        run.commands.clear()
        run.prepare_environment(purpose)
        return {str(word) for command in run.commands for word in command}

    picture, window = installed("picture"), installed("window")
    assert {"--constraint", "pydicom-data"} <= picture and "--requirement" not in window
    assert "napari[pyqt6]" in window - picture and not {"pytest", "simpleitk"} & window
    assert not installed("picture") and "--requirement" in installed("development")
    assert not installed("window")


def test_a_failed_install_is_tried_again(run):
    run.failing = "--editable"
    for _ in range(2):
        with pytest.raises(SystemExit, match="installation failed"):
            run.prepare_environment()


def test_only_what_is_missing_is_asked_for(run):
    run.loads = lambda library: library != "libEGL.so.1"
    assert run.missing_packages(virtual_display=False) == ["libegl1"]
    assert run.missing_packages(virtual_display=True) == ["libegl1", "xvfb"]


def test_root_installs_the_display(run, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 0, raising=False)
    run.install_packages(["xvfb"])
    assert {"apt-get", "install", "xvfb"} <= set(run.commands[-1])
    assert "sudo" not in run.commands[-1]


def test_a_user_who_needs_a_password_gets_the_command(run, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000, raising=False)
    run.failing = "sudo"
    with pytest.raises(SystemExit, match="sudo apt-get install -y --no-install-recommends xvfb"):
        run.install_packages(["xvfb"])
    assert run.commands == [("sudo", "-n", "true")]


def test_the_lowest_environment_pins_every_bound_and_leaves_the_usual_one(run):
    run.prepare_lowest_environment()
    assert not any(run.VENV in command or run.PYTHON in command for command in run.commands)
    asked = {str(Requirement(each)) for each in run.lowest_requirements()}
    assert set(run.lowest_requirements()) <= set(run.commands[1])
    for declared in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]:
        wanted = Requirement(declared)
        (bound,) = (spec.version for spec in wanted.specifier if spec.operator == ">=")
        assert any(pin.startswith(wanted.name) and f"=={bound}" in pin for pin in asked)


def test_the_lock_pins_every_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = project["dependency-groups"]
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    locked = [Requirement(line) for line in lines if not line.startswith("#")]
    assert not any(pin.url for pin in locked)
    for declared in project["project"]["dependencies"] + [*groups["dev"], *groups["demo"]]:
        wanted = Requirement(declared)
        pins = [pin for pin in locked if pin.name == canonicalize_name(wanted.name)]
        assert pins, f"{wanted.name} is not locked; run the command at the top of requirements.txt"
        assert all(spec.version in wanted.specifier for pin in pins for spec in pin.specifier)
