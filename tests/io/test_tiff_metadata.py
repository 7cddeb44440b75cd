import numpy as np
import pytest
import tifffile

import napari_usseg as us

COMPOSITE = {"imagej": True}, {"mode": "composite"}


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("axes", "shape", "options", "metadata"),
    [
        ("CYX", (3, 20, 30), *COMPOSITE),
        ("TCYX", (5, 3, 20, 30), *COMPOSITE),
        ("CTYX", (3, 5, 20, 30), {"ome": True, "photometric": "minisblack"}, {}),
        ("CYX", (3, 20, 30), {"photometric": "rgb", "planarconfig": "separate"}, {}),
    ],
)
def test_three_channels_are_colour(tmp_path, speckle, axes, shape, options, metadata, compression):
    pixels, path = speckle(*shape), tmp_path / "a.tif"
    metadata = {"axes": axes, **metadata}
    tifffile.imwrite(path, pixels, metadata=metadata, compression=compression, **options)
    scan = us.read(path)
    assert scan.rgb
    np.testing.assert_array_equal(scan.pixels, np.moveaxis(pixels, axes.index("C"), -1))


@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize(("axes", "shape"), [("C", (2,)), ("C", (3,)), ("C", (4,)), ("TC", (5, 2))])
def test_other_channels_are_not_taken_for_frames(tmp_path, speckle, kind, axes, shape):
    options = {kind: True, "photometric": "minisblack", "metadata": {"axes": f"{axes}YX"}}
    tifffile.imwrite(tmp_path / "a.tif", speckle(*shape, 20, 30), **options)
    with pytest.raises(us.InputError, match=f"{shape[-1]} channels"):
        us.read(tmp_path / "a.tif")


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_stack_saved_without_axes_is_a_cine(tmp_path, speckle, kind):
    tifffile.imwrite(tmp_path / "a.tif", speckle(6, 20, 30), **{kind: True})
    np.testing.assert_array_equal(us.read(tmp_path / "a.tif").data, speckle(6, 20, 30))


def test_ome_images_merge_only_at_one_scale(tmp_path, speckle):
    def write(sizes, *shape):
        with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
            for frame, size in zip(speckle(2, *shape), sizes, strict=True):
                scale = {"PhysicalSizeX": size, "PhysicalSizeY": size, "axes": "TYX"[-len(shape) :]}
                file.write(frame, metadata=scale)
        return tmp_path / "a.ome.tif"

    np.testing.assert_array_equal(us.read(write((200, 200), 20, 30)).data, speckle(2, 20, 30))
    with pytest.raises(us.InputError, match="different scales"):
        us.read(write((200, 300), 20, 30))
    with pytest.raises(us.InputError, match="2 separate images"):
        us.read(write((200, 200), 5, 20, 30))


def test_ome_planes_have_their_own_times(tmp_path, speckle):
    planes = {"DeltaT": [100, 120, 140, 200, 220], "DeltaTUnit": ["ms"] * 5}
    metadata = {"axes": "TYX", "TimeIncrement": 0.03, "Plane": planes}
    tifffile.imwrite(tmp_path / "a.ome.tif", speckle(5, 20, 30), metadata=metadata)
    assert us.read(tmp_path / "a.ome.tif").frame_times == pytest.approx([0, 0.02, 0.04, 0.1, 0.12])


@pytest.mark.parametrize(("yunit", "spacing"), [("cm", (0.4, 0.2)), ("sec", None)])
def test_imagej_has_a_unit_for_each_axis(tmp_path, speckle, yunit, spacing):
    options = {"imagej": True, "resolution": (5, 25), "metadata": {"unit": "mm", "yunit": yunit}}
    tifffile.imwrite(tmp_path / "a.tif", speckle(20, 30), **options)
    scan = us.read(tmp_path / "a.tif")
    assert (scan.spacing, scan.aspect) == (spacing and pytest.approx(spacing), None)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_turns_the_spacing_with_the_pixels(tmp_path, speckle, orientation):
    options = {"imagej": True, "resolution": (5, 2), "metadata": {"unit": "mm", "axes": "TYX"}}
    tag = (274, "H", 1, orientation, False)
    tifffile.imwrite(tmp_path / "a.tif", speckle(2, 20, 30), extratags=[tag], **options)
    scan = us.read(tmp_path / "a.tif")
    extent = dict(zip(scan.frame(1).shape, scan.spacing, strict=True))
    assert extent == pytest.approx({20: 0.5, 30: 0.2})
    assert scan.frame_shape == ((30, 20) if orientation > 4 else (20, 30))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("tag", ["ImageLength", "Compression", "PhotometricInterpretation"])
def test_a_mask_with_a_damaged_header_is_refused_or_read_right(tmp_path, frames, tag):
    mask, path = np.zeros((frames, 8, 10), np.uint8).squeeze(), tmp_path / "mask.tif"
    mask[..., 2:6, 3:8] = 2
    us.write_mask(path, mask)
    with tifffile.TiffFile(path) as tiff:
        starts = [page.aspage().tags[tag].offset for page in tiff.pages]
    whole, refused = path.read_bytes(), 0
    for byte in (start + step for start in starts for step in range(12)):
        path.write_bytes(whole[:byte] + bytes([whole[byte] ^ 1]) + whole[byte + 1 :])
        try:
            pixels = np.asarray(us.read(path).data)
        except us.InputError:
            refused += 1
        else:
            np.testing.assert_array_equal(pixels, mask)
    assert refused
