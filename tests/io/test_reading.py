import gzip
import struct

import av
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

import napari_usseg as us
from napari_usseg.io.frames import Frames
from napari_usseg.io.scan import spacing_from_line
from napari_usseg.io.volumes import pixel_data

VOLUMES = [".nii", ".nii.gz", ".mha", ".mhd", ".nrrd"]


def write_volume(path, pixels, spacing=None, compress=False):
    image = sitk.GetImageFromArray(pixels, isVector=False)
    if spacing:
        image.SetSpacing(spacing)
    sitk.WriteImage(image, path, compress)
    return path


def write_video(path, codec, count=60, options=None):
    """Frame n has a bright bar n + 1 columns wide."""
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(codec, 50, options or {})
        stream.height, stream.width = 32, 64
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index in range(count):
            frame = np.zeros((32, 64, 3), np.uint8)
            frame[:16, : index + 1] = 220
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    "key",
    [
        2,
        -1,
        np.int64(1),
        np.s_[1:4],
        np.s_[::-2, 3],
        (2, 1, 1),
        (..., 0),
        [3, 0],
        ([1, 2], [0, 3]),
        (),
        np.s_[4:2],
        np.arange(5) > 2,
    ],
)
def test_frames_index_like_an_array(speckle, key):
    array = speckle(5, 6, 7)
    np.testing.assert_array_equal(
        Frames(array.__getitem__, 5, array[0])[key], array[key], strict=True
    )


def test_frames_compute_like_an_array(speckle):
    array = speckle(5, 6, 7)
    frames = Frames(array.__getitem__, 5, array[0])
    np.testing.assert_array_equal(frames > 99, array > 99)
    np.testing.assert_array_equal(frames.mean(axis=0), np.mean(list(frames), axis=0))
    with pytest.raises(IndexError):
        frames[5]


@pytest.mark.parametrize("suffix", VOLUMES)
@pytest.mark.parametrize("shape", [(20, 30), (1, 20, 30), (3, 20, 30), (7, 1, 20, 30)])
@pytest.mark.parametrize("block", [1200, 1 << 20])
def test_volumes(tmp_path, speckle, monkeypatch, suffix, shape, block):
    monkeypatch.setattr(pixel_data, "_KEPT_BYTES", block)
    pixels = speckle(*shape)
    path = write_volume(tmp_path / f"a{suffix}", pixels, (0.25, 0.5, 0.7, 0.02)[: len(shape)])
    scan = us.read(path)
    np.testing.assert_array_equal(scan.data, pixels.squeeze())
    assert scan.spacing == (0.5, 0.25)
    assert scan.frame_time == (pytest.approx(0.02) if len(shape) == 4 else None)


@pytest.mark.parametrize("suffix", VOLUMES)
def test_a_spacing_of_one_is_a_placeholder(tmp_path, speckle, suffix):
    assert us.read(write_volume(tmp_path / f"a{suffix}", speckle(20, 30))).spacing is None


@pytest.mark.parametrize(("code", "size"), [(1, 0.0003), (2, 0.3), (3, 300.0)])
def test_nifti_units(tmp_path, speckle, code, size):
    path = write_volume(tmp_path / "a.nii", speckle(20, 30), (size, size))
    content = bytearray(path.read_bytes())
    content[123] = code  # xyzt_units
    path.write_bytes(content)
    assert us.read(path).spacing == pytest.approx((0.3, 0.3))


def test_nrrd_units(tmp_path):
    header = (
        'NRRD0004\ntype: uchar\ndimension: 2\nsizes: 3 2\nspacings: 0.03 0.02\nunits: "cm" "cm"\n'
    )
    (tmp_path / "a.nrrd").write_bytes(f"{header}encoding: raw\n\nabcdef".encode())
    assert us.read(tmp_path / "a.nrrd").spacing == pytest.approx((0.2, 0.3))


def test_nrrd_time_in_milliseconds(tmp_path):
    header = "NRRD0004\ntype: uchar\ndimension: 4\nsizes: 3 1 1 2\nspacings: 0.3 0.2 1 1.5\n"
    units = 'units: "mm" "mm" "mm" "ms"\n'
    (tmp_path / "a.nrrd").write_bytes(f"{header}{units}encoding: raw\n\nabcdef".encode())
    assert us.read(tmp_path / "a.nrrd").frame_time == pytest.approx(0.0015)


@pytest.mark.parametrize("count", [3, 5])
def test_a_slicer_sequence_is_a_cine(tmp_path, speckle, count):
    frames = speckle(count, 20, 30)
    header = (
        f"NRRD0005\ntype: uchar\ndimension: 4\nsizes: {count} 30 20 1\nencoding: raw\n"
        "space: left-posterior-superior\nspace directions: none (0.2,0,0) (0,0.3,0) (0,0,1)\n"
        "kinds: list domain domain domain\n\n"
    )
    (tmp_path / "a.seq.nrrd").write_bytes(header.encode() + np.moveaxis(frames, 0, -1).tobytes())
    scan = us.read(tmp_path / "a.seq.nrrd")
    np.testing.assert_array_equal(scan.data, frames)
    us.write_mask(tmp_path / "m.nrrd", frames > 99, scan)
    back = us.read(tmp_path / "m.nrrd")
    np.testing.assert_array_equal(back.data, frames > 99)
    assert back.spacing == scan.spacing == pytest.approx((0.3, 0.2))


def test_nifti_in_several_gzip_members(tmp_path, speckle):
    content = write_volume(tmp_path / "a.nii", speckle(20, 30)).read_bytes()
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress(content[:500]) + gzip.compress(content[500:]))
    np.testing.assert_array_equal(us.read(tmp_path / "b.nii.gz").data, speckle(20, 30))


def test_a_volume_is_not_taken_from_its_namesake(tmp_path, speckle):
    write_volume(tmp_path / "a.nii", np.zeros((20, 30), np.uint8))
    path = write_volume(tmp_path / "a.nii.gz", speckle(20, 30))
    np.testing.assert_array_equal(us.read(path).data, speckle(20, 30))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "h264", {"g": "12", "bf": "3", "crf": "10"}),
        ("a.mp4", "mpeg4", {"g": "12", "bf": "2", "qmax": "2"}),
        ("a.avi", "h264", {"g": "12", "bf": "3", "crf": "10"}),
        ("a.avi", "mpeg4", {"g": "12", "bf": "2", "qmax": "2"}),
        ("a.avi", "mpeg4", {"g": "12", "qmax": "2"}),
        ("a.avi", "mjpeg", {"qmax": "2"}),
    ],
)
def test_videos_seek_exactly(tmp_path, monkeypatch, name, codec, options):
    monkeypatch.setattr("napari_usseg.io.video._KEPT_FRAMES", 2)
    scan = us.read(write_video(tmp_path / name, codec, options=options))
    assert scan.data.shape == (60, 32, 64)
    assert (scan.spacing, scan.frame_time) == (None, pytest.approx(0.02))
    for index in [*np.random.default_rng(0).permutation(60), *range(60)]:
        assert np.count_nonzero(scan.data[index][8] > 110) == index + 1


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P", "I;16"])
def test_grey_pictures_in_any_mode(tmp_path, speckle, suffix, mode):
    Image.fromarray(speckle(20, 30)).convert(mode).save(tmp_path / f"a{suffix}", dpi=(300, 300))
    scan = us.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(scan.data, speckle(20, 30))
    assert (scan.rgb, scan.spacing) == (False, None)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_exif_orientation(tmp_path, suffix):
    pixels, exif = np.zeros((16, 32), np.uint8), Image.Exif()
    pixels[:8, :8], exif[0x0112] = 255, 6  # shown turned clockwise
    Image.fromarray(pixels).save(tmp_path / f"a{suffix}", exif=exif)
    np.testing.assert_array_equal(
        us.read(tmp_path / f"a{suffix}").data > 127, np.rot90(pixels, -1) > 127
    )


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zlib"},
        {"byteorder": ">"},
        {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}},
    ],
)
def test_tiff_stacks(tmp_path, speckle, count, options):
    pixels = speckle(count, 20, 30).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="minisblack", **options)
    np.testing.assert_array_equal(us.read(tmp_path / "a.tif").data, pixels)


def test_tiff_written_a_page_at_a_time(tmp_path, speckle):
    for frame in speckle(5, 20, 30):
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    np.testing.assert_array_equal(us.read(tmp_path / "a.tif").data, speckle(5, 20, 30))


def test_white_is_zero_inverts_images_but_not_masks(tmp_path, speckle):
    image = speckle(20, 30)
    mask = image > 200
    for stored, expected in ((image, 255 - image), (mask, 255 * mask), (mask * np.uint8(255),) * 2):
        tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
        np.testing.assert_array_equal(us.read(tmp_path / "a.tif").data, expected)


def test_a_colour_tiff_stored_by_plane_is_a_still(tmp_path, speckle):
    planes = speckle(3, 20, 30)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig=2, metadata=None)
    np.testing.assert_array_equal(us.read(tmp_path / "a.tif").pixels, np.moveaxis(planes, 0, -1))


def test_lzw_tiff(tmp_path, speckle):
    first, *rest = map(Image.fromarray, speckle(3, 20, 30))
    first.save(tmp_path / "a.tif", compression="tiff_lzw", save_all=True, append_images=rest)
    np.testing.assert_array_equal(us.read(tmp_path / "a.tif").data, speckle(3, 20, 30))


def test_ome_calibration(tmp_path, speckle):
    metadata = {"axes": "TYX", "PhysicalSizeX": 200, "PhysicalSizeY": 300, "TimeIncrement": 0.04}
    tifffile.imwrite(tmp_path / "a.ome.tif", speckle(5, 20, 30), metadata=metadata)
    scan = us.read(tmp_path / "a.ome.tif")
    assert (scan.spacing, scan.frame_time) == (pytest.approx((0.3, 0.2)), 0.04)


def test_a_folder_is_in_natural_order(tmp_path):
    for index in range(12):
        Image.fromarray(np.full((4, 5), index, np.uint8)).save(tmp_path / f"frame{index}.png")
    for litter in ("._frame1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / litter).write_text("x")
    assert us.read(tmp_path).data[:, 0, 0].tolist() == list(range(12))
    Image.new("L", (9, 9)).save(tmp_path / "frame5.png")
    with pytest.raises(us.InputError, match=r"frame5\.png"):
        us.read(tmp_path)


def test_colour_that_starts_late_in_a_folder_is_kept_out(tmp_path):
    rgb = np.full((20, 30, 3), 90, np.uint8)
    Image.fromarray(rgb).save(tmp_path / "0.png")
    rgb[5:10, 5:10] = (250, 0, 0)
    Image.fromarray(rgb).save(tmp_path / "1.png")
    assert us.read(tmp_path).data[1].mask[5:10, 5:10].all()


@pytest.mark.parametrize("share", [0, 0.01, 0.6, 0.9])
@pytest.mark.parametrize(
    "name",
    [
        "a.nii",
        "a.nii.gz",
        "a.mha",
        "z.mha",
        "a.nrrd",
        "z.nrrd",
        "a.png",
        "a.jpg",
        "a.tif",
        "z.tif",
        "a.avi",
        "a.mp4",
    ],
)
def test_truncated_files_are_refused_by_name(tmp_path, speckle, name, share):
    path = tmp_path / name
    if path.suffix in (".png", ".jpg"):
        Image.fromarray(speckle(60, 60)).save(path)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, speckle(6, 60, 60), compression="zlib" if name[0] == "z" else None)
    elif path.suffix in (".avi", ".mp4"):
        write_video(path, "mjpeg")
    else:
        write_volume(path, speckle(6, 60, 60), compress=name[0] == "z")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(us.InputError, match=name):
        us.read(path)


@pytest.mark.parametrize("suffix", [*VOLUMES, ".nhdr"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_long_volume_is_read_in_parts_but_not_if_truncated(
    tmp_path, speckle, monkeypatch, suffix, compress
):
    path = write_volume(tmp_path / f"a{suffix}", speckle(9, 60, 60), compress=compress)
    monkeypatch.setattr(pixel_data, "_KEPT_BYTES", 8000)
    monkeypatch.setattr(pixel_data, "_BOOKMARK_BYTES", 5000)
    order = [8, 0, 4, 3, 7]
    np.testing.assert_array_equal(us.read(path).data[order], speckle(9, 60, 60)[order])
    pixels = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    pixels.write_bytes(pixels.read_bytes()[:-30])
    with pytest.raises(us.InputError, match=path.name):
        us.read(path)


@pytest.mark.parametrize("size", [(30000, 30000, 1), (8000, 8000, 30000)])
def test_a_huge_claim_is_refused(tmp_path, speckle, size):
    path = write_volume(tmp_path / "a.nii", speckle(2, 20, 30))
    content = bytearray(path.read_bytes())
    struct.pack_into("<3h", content, 42, *size)  # dim[1:4]
    path.write_bytes(content)
    with pytest.raises(us.InputError, match=r"a\.nii claims.*limit"):
        us.read(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_000, 60_000])
def test_a_huge_picture_is_refused(tmp_path, side):
    Image.new("L", (4, 4)).save(tmp_path / "a.bmp")
    content = bytearray((tmp_path / "a.bmp").read_bytes())
    struct.pack_into("<2i", content, 18, side, side)
    (tmp_path / "a.bmp").write_bytes(content)
    with pytest.raises(us.InputError, match=r"a\.bmp claims.*limit"):
        us.read(tmp_path / "a.bmp")


@pytest.mark.parametrize("name", ["missing.png", "notes.txt", "empty"])
def test_what_is_no_scan_is_named(tmp_path, name):
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "empty").mkdir()
    with pytest.raises(us.InputError, match=name):
        us.read(tmp_path / name)


def test_calibration_by_a_line():
    assert spacing_from_line([(0, 0), (30, 40)], 10) == pytest.approx((0.2, 0.2))
    assert spacing_from_line([(0, 0), (15, 40)], 10, (2, 1)) == pytest.approx((0.4, 0.2))
    with pytest.raises(us.InputError, match="two ends"):
        spacing_from_line([(3, 3), (3, 3)], 10)


def test_a_png_that_fails_its_checksum_is_refused(tmp_path):
    path = tmp_path / "a.png"
    us.write_mask(path, np.hypot(*np.indices((40, 60))) < 30)
    whole = path.read_bytes()
    for place in range(whole.index(b"IDAT"), whole.index(b"IEND") - 4):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(us.InputError, match=r"a\.png"):
            us.read(path)
