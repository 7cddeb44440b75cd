import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.prior import archive
from napari_usseg.speckle import phantoms


@pytest.fixture
def saved(learned, tmp_path):
    learned.save(tmp_path / "heart.usprior")
    return tmp_path / "heart.usprior"


def rewritten(path, **changes):
    with np.load(path) as arrays:
        arrays = {name: a for name, a in {**arrays, **changes}.items() if a is not None}
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return path


def test_a_loaded_prior_gives_the_same_outline(learned, saved, unseen):
    loaded = us.load_prior(saved)
    assert loaded.fingerprint == learned.fingerprint
    first, second = (us.segment(unseen[0].image, prior=each) for each in (learned, loaded))
    assert np.array_equal(first.contour, second.contour)
    assert first.confidence == second.confidence


def test_no_name_reaches_the_file(blob, tmp_path):
    path = tmp_path / "shape.usprior"
    us.train_prior([blob(), blob(9)], names=["Jane Doe", "b"], groups=["MRN4711", "c"]).save(path)
    with np.load(path) as arrays:
        assert {array.dtype.kind for array in arrays.values()} <= set("buifc")
    assert b"Doe" not in path.read_bytes() and b"MRN" not in path.read_bytes()
    assert not us.load_prior(path).has_appearance


def test_damage_anywhere_is_refused_or_harmless(learned, saved):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    places = [*rng.integers(len(whole), size=40), *range(len(whole) - 900, len(whole), 7)]
    refused = 0
    for at in places:
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            assert us.load_prior(saved).fingerprint == learned.fingerprint
        except us.InputError as error:
            refused += "heart.usprior" in str(error)
    assert refused > 40


@pytest.mark.parametrize("keep", [0, 10, 5000, -30])
def test_a_truncated_file_is_refused(saved, keep):
    saved.write_bytes(saved.read_bytes()[:keep])
    with pytest.raises(us.InputError, match=r"heart\.usprior is damaged"):
        us.load_prior(saved)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"usprior_version": 3}, "format 3"),
        ({"usprior_version": None}, "not a prior"),
        ({"borders": np.array([{}], dtype=object)}, "not a prior"),
        ({"borders": np.array([[1, 0, 0, 0]])}, "borders do not fit"),
        ({"shared": np.full((1, 32), 4)}, "borders do not fit"),
        ({"text": np.frombuffer(b"[]", np.uint8)}, "text array is malformed"),
        ({"prompts.0.weights": None}, "prompts.0.weights array is missing"),
        ({"networks.0": None}, "networks.0 array is missing"),
        ({"networks.3": np.zeros((2, 3, 5, 5), np.float32)}, "networks do not fit together"),
        ({"prompts.0.depth_mm": np.nan}, "NaN"),
    ],
)
def test_wrong_contents_are_named(saved, changes, cause):
    with pytest.raises(us.InputError, match=cause):
        us.load_prior(rewritten(saved, **changes))


def test_an_oversized_file_is_refused(saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(us.InputError, match="unpacks to over"):
        us.load_prior(saved)


DATA = Path(__file__).with_name("data")


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_format_1_prior_gives_the_outlines_that_its_release_gave(tmp_path, saved_again):
    prior, heart = us.load_prior(DATA / "format1.usprior"), phantoms.ventricle(160, 100)
    if saved_again:
        prior.save(tmp_path / "again.usprior")
        prior = us.load_prior(tmp_path / "again.usprior")
    assert prior.fingerprint == "99700dd6c7beaa2b"  # studies name their prior by it
    prompts = {
        "none": None,
        "point": (80, 80),
        "box": (30, 50, 125, 110),
        "landmarks": heart.landmarks,
        "contour": heart.contour[::6] + 2,
    }
    with np.load(DATA / "format1_outlines.npz") as released:
        for kind, value in prompts.items():
            given = {} if value is None else {kind: value}
            result = us.segment(heart.image, spacing=heart.spacing, prior=prior, **given)
            np.testing.assert_allclose(result.contour, released[kind], atol=0.05)
            assert result.confidence == pytest.approx(released[f"{kind}_confidence"], abs=0.005)


def test_a_damaged_format_1_prior_is_named(tmp_path):
    path = Path(shutil.copy(DATA / "format1.usprior", tmp_path))
    with pytest.raises(us.InputError, match="networks array is missing or malformed"):
        us.load_prior(rewritten(path, networks=np.zeros((2, 5), np.float32)))
