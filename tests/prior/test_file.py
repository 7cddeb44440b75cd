import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.prior import archive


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
        assert {array.dtype.kind for array in arrays.values()} <= set("bifc")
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
        ({"usprior_version": 2}, "format 2"),
        ({"usprior_version": None}, "not a prior"),
        ({"based": np.array([{}], dtype=object)}, "not a prior"),
        ({"layout.weights": None}, "layout.weights array is missing"),
        ({"networks": None}, "networks array is missing"),
        ({"networks": np.zeros((2, 5), np.float32)}, "networks array is missing or malformed"),
        ({"layout.depth_mm": np.nan}, "NaN"),
    ],
)
def test_wrong_contents_are_named(saved, changes, cause):
    with pytest.raises(us.InputError, match=cause):
        us.load_prior(rewritten(saved, **changes))


def test_an_oversized_file_is_refused(saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(us.InputError, match="unpacks to over"):
        us.load_prior(saved)


def test_format_1_keeps_its_arrays(saved):
    """Users' files hold these. Any change needs a new version and a migration."""
    with np.load(saved) as arrays:
        assert {name: array.shape for name, array in arrays.items()} == {
            "usprior_version": (),
            "based": (),
            "has_appearance": (),
            "shape.references": (24, 325),
            "shape.settings": (3,),
            "layout.weights": (4, 4, 32),
            "layout.limits": (4, 2, 3),
            "layout.covariance": (4, 32, 32),
            "layout.depth_mm": (),
            "networks": (2, 43456),
            "novelty.mean": (155,),
            "novelty.whitening": (155, 155),
        }
