import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_usseg.geometry.contours import whole_image
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.network.pyramids import LEVELS, ImagePyramids
from napari_usseg.prior.network.sampling import CHANNELS, OFFSETS, REACH, Views, sample

CIRCLE = np.exp(2j * np.pi * np.arange(ol.POINTS) / ol.POINTS)


def scene(seed):
    """A pyramid that reaches beyond its image, and the outline set that it was made for."""
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (150, 170), dtype=np.uint8)
    frame = Frame(image, sector=whole_image(image.shape))
    radii = rng.uniform(20, 50) * (1 + 0.1 * (CIRCLE**3).real)
    sets = (rng.uniform(40, 110) + 1j * rng.uniform(-50, 50) + radii * CIRCLE)[None, None]
    return ImagePyramids.around(frame, Field.of(frame), sets, REACH), sets


def levels_of(pyramids):
    return [pyramids.cells[at : at + r * c].reshape(r, c) for at, r, c in pyramids.levels[0]]


@pytest.mark.parametrize("seed", range(4))
def test_each_level_is_the_mean_of_the_known_cells_below(seed):
    levels = levels_of(scene(seed)[0])
    assert (levels[0].min(), levels[0].max()) == (0, 255)
    for fine, coarse in itertools.pairwise(levels):
        even = np.pad(fine, [(0, n % 2) for n in fine.shape])
        blocks = np.ma.masked_equal(even, 0).reshape(len(coarse), 2, -1, 2)
        assert np.array_equal(coarse, np.floor(blocks.mean(axis=(1, 3)).filled(0) + 0.5))


@pytest.mark.parametrize("seed", range(4))
def test_samples_agree_with_scipys_interpolation(seed):
    pyramids, sets = scene(seed)
    features = np.zeros((1, ol.POINTS, 1, CHANNELS), np.float32)
    sample(pyramids, Views.plain(np.array([False])), sets, features)

    origin, scale = pyramids.maps[0]
    points, size = origin + scale * sets[0, 0], ol.size_of(scale * sets[0, 0])
    normals, images = size * ol.normals_of(points), levels_of(pyramids)
    grey = np.empty((ol.POINTS, 2, len(OFFSETS)))
    for k, gap in enumerate(np.gradient(OFFSETS)):
        level = int(np.clip(np.rint(np.log2(gap * size)), 0, LEVELS - 1))
        sides = 0.033j * np.outer((-1, 1), (0.5, 1.5) if level < 2 else (1,))
        at = points[:, None, None] + (OFFSETS[k] + sides) * normals[:, None, None]
        at = (at + (0.5 + 0.5j)) / 2**level - (0.5 + 0.5j)
        reads = ndimage.map_coordinates(images[level], [at.real, at.imag], float, order=1)
        grey[..., k] = reads.mean(axis=2) / 255
    known = grey > 0.5 / 255
    expected = (grey * known - grey[known].mean()) / (grey[known].std() + 1e-3)

    found = features[0, :, 0]
    assert np.allclose(found[:, : grey[0].size], expected.reshape(ol.POINTS, -1), atol=2e-3)
    missing = (~known).mean(axis=1)[:, ::4]
    assert missing.any()
    assert np.array_equal(found[:, -missing.shape[1] :], missing)


def test_a_pyramid_reads_the_same_after_gigabytes_of_others():
    alone, sets = scene(0)
    start = 2**31 + 5
    cells = np.zeros(start + len(alone.cells), np.uint8)  # untouched pages take no memory
    cells[start:] = alone.cells
    last = replace(alone, cells=cells, levels=alone.levels + np.array([start, 0, 0]))
    features = np.zeros((2, 1, ol.POINTS, 1, CHANNELS), np.float32)
    for pyramids, out in zip((alone, last), features, strict=True):
        sample(pyramids, Views.plain(np.array([False])), sets, out)
    assert features[0].any()
    assert np.array_equal(*features)
