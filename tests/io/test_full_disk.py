"""Every writer, against a limit on file size that the operating system enforces."""

import errno
import signal
from contextlib import contextmanager

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.io.masks import MASK_SUFFIXES
from napari_usseg.io.scan import Scan
from napari_usseg.io.study import Study, save_study
from napari_usseg.speckle.phantoms import ventricle

resource = pytest.importorskip("resource")

OUTLINES = {0: {1: ellipse_in(np.array([[20.0, 20.0], [70.0, 60.0]]))}}
IMAGE = ventricle(size=96).image
WRITERS = {
    **dict.fromkeys(
        (f"mask{suffix}" for suffix in MASK_SUFFIXES), lambda path: us.write_mask(path, IMAGE > 60)
    ),
    **dict.fromkeys(("a.csv", "a.zip", "a.roi"), lambda path: us.write_contours(path, OUTLINES)),
    **dict.fromkeys(
        ("a.png", "a.jpg", "a.mp4"),
        lambda path: us.write_overlay(path, Scan(np.stack([IMAGE] * 3)), OUTLINES),
    ),
    "table.csv": lambda path: us.write_table(path, [{"area": n} for n in range(99)]),
    "a.usstudy": lambda path: save_study(path, Study(IMAGE.shape)),
    "a.usprior": lambda path: us.ventricle_prior().save(path),
}


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", WRITERS)
def test_a_write_that_does_not_fit_keeps_the_old_file(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    old = path.read_bytes()
    for size in (0, len(old) // 2, len(old) - 1):
        with (
            pytest.raises(us.InputError, match=f"write {name}: File too large") as caught,
            room_for(size),
        ):
            WRITERS[name](path)
        assert caught.value.errno == errno.EFBIG
        assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], old)


def test_a_replaced_file_stays_private(tmp_path):
    (tmp_path / "m.png").touch(0o600)
    us.write_mask(tmp_path / "m.png", IMAGE > 60)
    assert (tmp_path / "m.png").stat().st_mode & 0o777 == 0o600
