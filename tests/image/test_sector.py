import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file
from pydicom.pixels import apply_color_lut, pixel_array
from scipy.ndimage import gaussian_filter
from scipy.spatial import ConvexHull

from napari_usseg.geometry.contours import signed_area
from napari_usseg.geometry.masks import dice, rasterise
from napari_usseg.image.grid import hull_of
from napari_usseg.image.probe import probe_side
from napari_usseg.image.sector import find_sector

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SQUARE = np.ones(2)


def speckle(shape, seed=0):
    return np.clip(10 + np.random.default_rng(seed).rayleigh(45, shape), 0, 255).astype(np.uint8)


def fan(shape=(480, 640), apex=(0.12, 0.5), depth=0.72, half_angle=40):
    rows, cols = np.indices(shape) - np.multiply(apex, shape)[:, None, None]
    inside = np.hypot(rows, cols) < depth * shape[0]
    return inside & (np.abs(np.arctan2(cols, rows)) < np.radians(half_angle))


def screen():
    """A fan with a black cavity and shadow, amid a header, text, a grey bar and an ECG."""
    scan = fan()
    image = speckle(scan.shape) * scan
    image[180:260, 290:350] = image[330:, 305:335] = 0
    image[:40] = 60
    glyphs = np.kron(np.random.default_rng(1).random((240, 320)) < 0.35, np.ones((2, 2))) > 0
    lines = np.zeros_like(scan)
    for top in (14, 60, 78, 96, 114):
        lines[top : top + 12, 10:170] = True
    image[glyphs & lines] = 255
    image[60:260, 610:626] = np.linspace(255, 0, 200)[:, None]
    beat = np.arange(40, 600)
    image[(445 + 15 * np.sin(beat / 9)).astype(int) + np.arange(3)[:, None], beat] = 200
    return image, scan


def found(image, valid=None):
    return rasterise(find_sector(image, valid), image.shape[:2])


@pytest.mark.parametrize(
    "shown",
    [
        lambda image: image,
        lambda image: 255 - image,
        lambda image: image.astype(np.int16) * 100 - 9000,
        lambda image: image * 1e-9,
        lambda image: (image / 255).astype(np.float16),
        lambda image: np.asfortranarray(image.astype(">u2")),
        lambda image: np.stack([image] * 3, axis=-1),
        lambda image: np.where(image == 0, np.nan, image),
        lambda image: image + np.random.default_rng(0).uniform(0, 4, image.shape),
    ],
    ids=["plain", "white", "signed", "tiny", "half", "fortran", "rgb", "nan", "noisy"],
)
def test_only_the_fan_is_found_with_its_cavity_and_shadow(shown):
    image, scan = screen()
    sector = found(shown(image))
    assert dice(sector, scan) > 0.975
    assert np.count_nonzero(sector & ~scan) < 0.01 * scan.sum()
    assert sector[180:260, 290:350].all() and sector[330:390, 305:335].all()


@pytest.mark.parametrize("move", [np.transpose, np.flipud, np.fliplr])
def test_the_sector_moves_with_the_image(move):
    image, _ = screen()
    assert dice(found(move(image)), move(found(image))) > 0.998  # centres on its edge may differ


def test_resolution_does_not_matter():
    image, _ = screen()
    assert dice(found(image[::2, ::3]), found(image)[::2, ::3]) > 0.98


def test_the_polygon_is_convex_and_anticlockwise():
    sector = find_sector(screen()[0])
    assert signed_area(sector) == pytest.approx(ConvexHull(sector).volume)


def test_the_hull_of_any_samples_is_the_one_that_scipy_finds():
    random = np.random.default_rng(0)
    for _ in range(200):
        mask = random.random((30, 40)) < 0.02
        expected = ConvexHull(np.argwhere(mask)).volume
        assert signed_area(hull_of(mask)) == pytest.approx(expected)


def test_a_small_scan_on_a_large_screen_is_found_as_precisely():
    scan = np.pad(fan((300, 400)), 850)
    assert dice(found(np.pad(speckle((300, 400)), 850) * scan), scan) > 0.975


def test_two_panes_both_count_unless_one_is_not_valid():
    left, right = (fan(apex=(0.1, col), depth=0.55, half_angle=30) for col in (0.25, 0.75))
    image = speckle(left.shape) * (left | right)
    assert found(image)[left | right].mean() > 0.97
    assert dice(found(image, valid=np.indices(left.shape)[1] < 320), left) > 0.96


def test_a_linear_scan_that_dies_away_is_all_sector():
    depth = np.linspace(1, -1, 400)[:, None].clip(0) ** 3
    assert found((speckle((400, 380)) * depth).astype(np.uint8)).all()


def test_so_is_a_patchy_one_that_has_lost_contact_on_one_side():
    patches = gaussian_filter(np.random.default_rng(0).normal(size=(400, 380)), (3, 12))
    rows, cols = np.indices(patches.shape)
    echoes = (patches / patches.std() + 2.2 - np.hypot(rows, cols) / 120).clip(0) ** 3
    image = (echoes * 8).clip(0, 255).astype(np.uint8)
    image[:, 300:] = 0
    assert found(image).all()


def test_a_black_vessel_across_the_image_stays_inside():
    image = speckle((200, 300))
    image[80:120] = 0
    assert found(image).all()


@pytest.mark.parametrize(
    "image",
    [
        speckle((200, 150)),
        np.random.default_rng(0).normal(0, 1, (200, 200)).clip(0),
        fan().astype(np.uint8),
        200 * fan() + np.random.default_rng(0).normal(0, 1, (480, 640)),
        speckle((200, 200)) * (np.hypot(*np.mgrid[-90:110, -100:100]) < 50),
        np.zeros((64, 64)),
        np.full((64, 64), np.nan),
        np.full((64, 64, 3), np.inf),
        np.ones((1, 1)),
        speckle((1, 500)),
    ],
    ids=[
        "speckle",
        "clipped noise",
        "drawing",
        "noisy drawing",
        "bright disc",
        "blank",
        "nan",
        "infinite",
        "pixel",
        "line",
    ],
)
def test_an_image_without_a_surround_is_all_sector(image):
    assert found(image).all()


def test_any_patchwork_gives_a_polygon_with_an_area():
    random = np.random.default_rng(0)
    for seed in range(300):
        image = speckle(random.integers(1, 200, 2), seed).astype(float)
        for _ in range(random.integers(8)):
            rows, cols = (
                slice(*np.sort(random.integers(-n, 2 * n, 2)).clip(0)) for n in image.shape
            )
            image[rows, cols] = random.choice([0, 0, 1, 60, 255, np.nan, -1e308, 1e308])
        sector = find_sector(image)
        assert signed_area(sector) >= 1
        probe_side(sector, SQUARE)


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        (
            "color3d_jpeg_baseline",
            [(70, 320), (300, 130), (390, 320)],
            [(12, 40), (160, 615), (465, 320)],
        ),
        (
            "examples_ybr_color",
            [(35, 160), (150, 70), (195, 160)],
            [(6, 20), (80, 308), (232, 160)],
        ),
        ("OBXXXX1A", [(100, 460), (400, 170), (500, 460)], [(35, 200), (100, 30), (95, 250)]),
        (
            "gdcm-US-ALOKA-16",
            [(200, 100), (200, 450), (400, 600)],
            [(8, 150), (22, 150), (445, 100)],
        ),
        (
            "JPGLosslessP14SV1_1s_1f_8b",
            [(250, 500), (520, 430)],
            [(60, 200), (150, 975), (725, 200)],
        ),
        ("US1_J2KR", [(130, 320), (320, 320)], [(35, 100), (90, 70), (370, 300)]),
        ("RG3_UNCR", [(0, 0), (900, 900), (1759, 1759)], []),
    ],
)
def test_real_screens(name, inside, outside):
    dataset = pydicom.dcmread(get_testdata_file(f"{name}.dcm"))
    image = pixel_array(dataset, index=0)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        image = apply_color_lut(image, dataset)
    sector = found(image)
    assert all(sector[point] for point in inside)
    assert not any(sector[point] for point in outside)


@pytest.mark.parametrize("half_angle", [20, 45, 55])
@pytest.mark.parametrize(("turns", "side"), [*enumerate([(-1, 0), (0, -1), (1, 0), (0, 1)])])
def test_the_probe_is_at_the_narrow_end(half_angle, turns, side):
    scan = np.rot90(fan(half_angle=half_angle), turns)
    assert tuple(probe_side(find_sector(speckle(scan.shape) * scan), SQUARE)) == side


def test_rectangles_and_discs_have_no_probe_side():
    rows, cols = np.indices((300, 300)) - 150
    for scan in (np.hypot(rows, cols) < 130, abs(rows) + abs(cols) < 130, abs(rows) < 100):
        assert probe_side(find_sector(speckle(scan.shape) * scan), SQUARE) is None
