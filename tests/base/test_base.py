import numpy as np
import pytest

from napari_usseg.base import checks
from napari_usseg.base.errors import InputError
from napari_usseg.base.files import atomic_path
from napari_usseg.base.jit import kernel
from napari_usseg.base.steps import Step, finish


@pytest.mark.parametrize(
    ("check", "value", "cause"),
    [
        (checks.check_image, np.zeros(5), "one 2D frame"),
        (checks.check_image, np.zeros((5, 8, 8)), "one 2D frame"),
        (checks.check_image, np.zeros((0, 8)), "no pixels"),
        (checks.check_image, np.zeros((8, 8), complex), "real numbers"),
        (checks.check_image, [[1, 2], [3]], "regular"),
        (checks.check_image, "scan.png", "real numbers"),
        (checks.check_image, None, "real numbers"),
        (checks.check_mask, np.zeros((2, 2, 2)), "2D"),
        (lambda mask: checks.check_mask(mask, (3, 3)), np.zeros((2, 2)), "the image has"),
        (lambda points: checks.check_points(points, "pins"), [1, 2, 3], "pairs"),
        (lambda points: checks.check_points(points, "pins"), [(1, np.inf)], "infinite"),
        (lambda spacing: checks.check_spacings(spacing, 2), [1, 1, 1], "3 spacings for 2"),
        (lambda choice: checks.check_choice(choice, ("a", "b"), "kind"), ["a"], "one of a, b"),
        *[(checks.check_spacing, bad, "positive") for bad in (0, -1, np.nan, (1, 1, 1), [])],
        (checks.check_spacing, (0.01, 1), "times as long"),
    ],
)
def test_bad_input_is_named(check, value, cause):
    with pytest.raises(InputError, match=cause):
        check(value)


def test_an_image_is_not_copied():
    image = np.zeros((8, 8, 4), np.uint16)[::2]
    assert checks.check_image(image) is image


def test_nan_is_not_part_of_a_mask():
    assert checks.check_mask([[np.nan, 0, -2, 0.1]]).tolist() == [[False, False, True, True]]


@pytest.mark.parametrize(
    ("spacing", "each"),
    [
        (None, [None, None]),
        (np.float32(0.5), [(0.5, 0.5)] * 2),
        (np.array([1, 2]), [(1, 2)] * 2),
        ([(1, 2), 3], [(1, 2), (3, 3)]),
        ([None, 3], [None, (3, 3)]),
    ],
)
def test_one_spacing_or_one_each(spacing, each):
    assert checks.check_spacings(spacing, 2) == each


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "mask.nii.gz"
    with atomic_path(target) as partial:
        assert partial.name.endswith(".nii.gz")
        partial.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as partial:
        partial.write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere"), atomic_path(tmp_path / "nowhere" / "a.csv"):
        pass


def test_finish_reports_each_step_and_returns_the_result():
    def steps():
        yield from (Step("work", fraction) for fraction in (0.5, 1.0))
        return "done"

    seen = []
    assert finish(steps(), seen.append) == "done"
    assert [step.fraction for step in seen] == [0.5, 1.0]


def test_a_kernel_compiles_without_a_cache_and_still_sees_nan():
    namespace = {"np": np}
    exec("def is_missing(x): return np.isnan(x / x)", namespace)  # no source file, so no cache
    is_missing = kernel(namespace["is_missing"])
    assert is_missing(0.0) and not is_missing(2.0)
