import numpy as np
import pytest
from scipy import ndimage

import napari_usseg as us
from napari_usseg.prior import outlines as ol

NAMES = {"artery": 4, "wall": 9, "vein": 300}
ROWS, COLS = np.mgrid[:112, :144]


def neck(seed):
    """An artery in its wall, with a vein pressed against it on either side."""
    rng = np.random.default_rng(seed)
    (row, col), radius = rng.uniform((48, 64), (64, 80)), rng.uniform(12, 16)
    side, height = (-1) ** seed, rng.uniform(14, 20)
    distance = np.hypot(ROWS - row, (COLS - col) * rng.uniform(0.9, 1.1))
    labels = np.zeros(ROWS.shape, np.uint16)
    labels[np.hypot((ROWS - row) / height, (COLS - col - side * (radius + 18)) / 19) < 1] = 300
    labels[distance < radius + 7], labels[distance < radius] = 9, 4
    echo = np.select([labels == 4, labels == 9, labels == 300], [8, 110, 22], 55)
    return labels, rng.rayleigh(echo)


@pytest.fixture(scope="module")
def prior():
    """The vein is labelled in only half of the images."""
    labels, images = zip(*map(neck, range(20)), strict=True)
    partial = [np.where((each == 300) & (i % 4 < 2), 0, each) for i, each in enumerate(labels)]
    return us.train_prior(partial, images, structures=NAMES)


def touching(labels, first, second):
    return int((ndimage.binary_dilation(labels == first) & (labels == second)).sum())


@pytest.mark.parametrize("seed", range(100, 104))
def test_every_structure_comes_out_and_neighbours_share_their_borders(prior, seed):
    truth, image = neck(seed)
    result = us.segment(image, np.argwhere(truth == 4).mean(axis=0), prior=prior)
    for value, least in ((4, 0.93), (9, 0.85), (300, 0.85)):
        assert us.dice(result.labels == value, truth == value) > least
    assert np.array_equal(result.mask, result.labels == 4)
    assert touching(result.labels, 4, 0) == 0
    assert touching(result.labels, 300, 9) > 0.6 * touching(truth, 300, 9)


def test_a_prompt_can_mark_any_structure(prior):
    truth, image = neck(100)
    points = np.argwhere(truth == 300)
    result = us.segment(image, box=[*points.min(axis=0), *points.max(axis=0)], prior=prior["vein"])
    assert us.dice(result.mask, truth == 300) > 0.85
    assert us.dice(result.labels == 4, truth == 4) > 0.85
    with pytest.raises(us.InputError, match=r"no structure 'nerve'; it has artery \(4\)"):
        prior["nerve"]


@pytest.mark.parametrize("edit", ["pins", "inside"])
def test_an_edit_of_one_structure_moves_its_neighbour(prior, edit):
    truth, image = neck(100)
    centre = np.argwhere(truth == 4).mean(axis=0)
    before = us.segment(image, centre, prior=prior)
    target = before.contour[before.contour[:, 0].argmin()] - (8, 0)
    dab = np.hypot(ROWS - target[0] - 1.5, COLS - target[1]) < 1.5
    after = us.segment(image, centre, prior=prior, **{edit: [target] if edit == "pins" else dab})
    tops = [np.argwhere(result.labels == 9)[:, 0].min() for result in (before, after)]
    assert tops[0] - tops[1] >= 5 and touching(after.labels, 4, 0) == 0


def test_structures_survive_saving(prior, tmp_path):
    prior.save(tmp_path / "neck.usprior")
    loaded, image = us.load_prior(tmp_path / "neck.usprior"), neck(101)[1]
    assert loaded.structures == NAMES
    assert np.array_equal(*(us.segment(image, prior=each).labels for each in (prior, loaded)))


def test_a_ring_is_learned_as_a_ring():
    labels, images = zip(*map(neck, range(12)), strict=True)
    masks = [each == 9 for each in labels]
    masks[0] = ndimage.binary_fill_holes(masks[0])
    prior = us.train_prior(masks, images, effort=0.6)
    assert prior.report.skipped == (
        "Skipped mask 0: it has fewer pieces or holes than most labels.",
    )
    truth, image = neck(100)
    result = us.segment(image, np.argwhere(truth == 4).mean(axis=0), prior=prior)
    assert result.outline.is_hole == (False, True)
    assert us.dice(result.mask, truth == 9) > 0.85


def test_two_pieces_are_learned_from_labels_alone():
    def pair(gap):
        return (np.hypot(ROWS - 50, COLS - 40) < 15) | (np.hypot(ROWS - 50, COLS - 40 - gap) < 12)

    prior = us.train_prior([pair(gap) for gap in (46, 48, 50, 52, 54)])
    result = us.segment(np.where(pair(50), 10, 90), box=(35, 25, 65, 55), prior=prior)
    assert len(result.outline.pieces()) == 2 and us.dice(result.mask, pair(50)) > 0.9


def test_the_report_scores_every_structure():
    labels = [neck(seed)[0] for seed in range(0, 16, 2)]
    report = us.train_prior(labels, structures=NAMES, groups=range(8), folds=2).report
    assert report.dice["box"] > 0.85 and 0.5 < report.others["vein"][0]["box"] < report.dice["box"]
    assert "The vein, from the same prompts" in report.summary()


@pytest.mark.parametrize(
    ("structures", "cause"),
    [
        ({"artery": 4, "nerve": 5}, r"No label holds the nerve \(5\)"),
        ({"artery": 4, "wall": 4}, "same label value"),
        ({"artery": 0}, "from 1 to"),
        ({4: "artery"}, "name must be text"),
        ([4, 9], "must map"),
        ({"nerve": 5}, "it has none of the structures"),
    ],
)
def test_bad_structures_name_their_cause(structures, cause):
    with pytest.raises(us.InputError, match=cause):
        us.train_prior([neck(0)[0]], structures=structures)


def test_other_borders_follow_an_affine_map_exactly():
    rng = np.random.default_rng(0)
    sets = ol.as_complex(rng.normal(size=(4, 3, ol.POINTS, 2)))
    mapped = (1.2 + 0.3j) * sets + (0.2 - 0.1j) * sets.conj() + 5j
    assert np.allclose(ol.with_border(sets, 1, mapped[:, 1]), mapped)
