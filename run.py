"""Set up .venv beside this file if it is missing or out of date, then run a command in it.

python run.py demo    open napari on the sample; with no display, write an overlay picture
python run.py test    run the tests; further arguments go to pytest
python run.py lowest  run the tests on the lowest declared versions, in .venv-lowest
python run.py setup   only set up

`demo` installs only what it needs. The others add the development tools.
"""

import ctypes
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV, LOWEST_VENV = ROOT / ".venv", ROOT / ".venv-lowest"
PYTHON_IN_VENV = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON, LOWEST_PYTHON = VENV / PYTHON_IN_VENV, LOWEST_VENV / PYTHON_IN_VENV
LOCK = ROOT / "requirements.txt"
PURPOSES = ("picture", "window", "development")  # each needs all that the one before does

# What Qt and OpenGL load on Linux, and the Debian or Ubuntu package that brings it.
LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libGLX_mesa.so.0": "libglx-mesa0",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
PROGRAMS = {"Xvfb": "xvfb", "xauth": "xauth"}


def succeeds(*command, **options):
    return subprocess.run(command, check=False, **options).returncode == 0


def prepare_environment(purpose="development"):
    """Install this checkout with the locked dependencies that `purpose` needs, unless it is done.

    A "picture" needs the run-time ones and the sample, a "window" also Qt, and "development" all.
    """
    inputs = LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
    wanted = hashlib.sha256(inputs).hexdigest()
    stamps = [VENV / f"{each}.sha256" for each in PURPOSES[PURPOSES.index(purpose) :]]
    if PYTHON.exists() and any(each.exists() and each.read_text() == wanted for each in stamps):
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", flush=True)
    for stamp in VENV.glob("*.sha256"):
        stamp.unlink()
    has_pip = PYTHON.exists() and succeeds(PYTHON, "-m", "pip", "--version", capture_output=True)
    if not has_pip and not succeeds(sys.executable, "-m", "venv", VENV):
        sys.exit("Could not make .venv. On Debian or Ubuntu: sudo apt-get install python3-venv")
    if purpose == "development":
        dependencies = ["--no-deps", "--requirement", LOCK]
    else:
        dependencies = ["--constraint", LOCK, *demo_requirements(window=purpose == "window")]
    install = (PYTHON, "-m", "pip", "install", "--quiet")
    if not (
        succeeds(*install, *dependencies)
        and succeeds(*install, "--no-deps", "--no-build-isolation", "--editable", ROOT)
    ):
        sys.exit("The installation failed; see above. Run the same command again to resume.")
    # pip leaves an editable install as source, which imports slowly if Python keeps no cache.
    succeeds(PYTHON, "-m", "compileall", "-q", ROOT / "src")
    stamps[0].write_text(wanted)


def read_project():
    import tomllib  # only after the check of Python's version

    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def demo_requirements(window):
    """The run-time dependencies and the demo's own, with Qt for a `window`."""
    project = read_project()
    qt = project["project"]["optional-dependencies"]["pyqt6"] if window else []
    return project["project"]["dependencies"] + project["dependency-groups"]["demo"] + qt


def lowest_requirements():
    """Each run-time dependency at its lower bound, and the development tools at any version."""
    project = read_project()
    pins = [each.replace(">=", "==") for each in project["project"]["dependencies"]]
    return pins + project["dependency-groups"]["dev"]


def prepare_lowest_environment():
    """Install those and this checkout into an environment of their own."""
    print(f"Installing the lowest versions into {LOWEST_VENV}.", flush=True)
    install = (LOWEST_PYTHON, "-m", "pip", "install", "--quiet", "--prefer-binary", "--no-compile")
    if not (
        (LOWEST_PYTHON.exists() or succeeds(sys.executable, "-m", "venv", LOWEST_VENV))
        and succeeds(*install, *lowest_requirements())
        and succeeds(*install, "--no-deps", "--no-build-isolation", "--editable", ROOT)
    ):
        sys.exit("The lowest versions do not install together; raise the bounds named above.")


def loads(library):
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def missing_packages(virtual_display):
    """The Debian packages that a window, on a real or a virtual display, still needs."""
    missing = [package for library, package in LIBRARIES.items() if not loads(library)]
    if virtual_display:
        missing += [package for program, package in PROGRAMS.items() if not shutil.which(program)]
    return missing


def install_packages(packages):
    """Install them where that needs no password, or else stop with the command that does it."""
    if not shutil.which("apt-get"):
        print(f"Windows may not open without your system's equivalents of: {' '.join(packages)}")
        return
    # OpenGL's software driver and a font are only recommended by the packages that need them.
    extras = ["libgl1-mesa-dri", "fonts-dejavu-core"]
    install = ["apt-get", "install", "-y", "--no-install-recommends", *packages, *extras]
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if not sudo or (shutil.which("sudo") and succeeds(*sudo, "true", capture_output=True)):
        print(f"Installing {' '.join(packages)}", flush=True)
        succeeds(*sudo, "apt-get", "update", "-qq")  # one dead source need not stop the install
        if succeeds(*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *install):
            return
    sys.exit(
        "napari's window needs system packages. Run this, then try again:\n"
        f"sudo apt-get update && sudo {shlex.join(install)}"
    )


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036 (any Python may be running this script)
        sys.exit("napari-usseg needs Python 3.11 or newer.")
    command, *rest = arguments or [""]
    if command not in ("demo", "test", "lowest", "setup"):
        sys.exit(__doc__)
    on_linux = sys.platform == "linux"
    has_display = not on_linux or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    purpose = "development" if command != "demo" else "window" if has_display else "picture"
    needs_window = on_linux and purpose != "picture"
    if needs_window and (missing := missing_packages(virtual_display=command != "demo")):
        install_packages(missing)
    if command == "lowest":
        prepare_lowest_environment()
    else:
        prepare_environment(purpose)
    if command == "demo":
        return subprocess.call([PYTHON, "-m", "napari_usseg.plugin.demo", *rest])
    if command in ("test", "lowest"):
        # Only Linux gives each worker a display of its own; elsewhere windows fight for the focus.
        workers = ["-n", "auto", "--maxprocesses=4"] if on_linux else []
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        python = LOWEST_PYTHON if command == "lowest" else PYTHON
        pytest = [python, "-m", "pytest", "--dist=loadfile", *workers, *rest]
        return subprocess.call(pytest, cwd=ROOT, env=one_thread | os.environ)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
