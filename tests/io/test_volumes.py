"""NIfTI, MetaImage and NRRD against their specifications, with ITK and nibabel as other readers."""

import gzip
import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import napari_usseg as us
from napari_usseg.base.types import PixelAspect
from napari_usseg.io.scan import Scan
from napari_usseg.io.volumes import pixel_data

MASKS = [".nii", ".nii.gz", ".mha", ".nrrd"]
FRAMES = np.random.default_rng(0).integers(0, 256, (5, 20, 30), np.uint8)
TIMES = [0, 0.02, 0.04, 0.1, 0.12]
PLANE = "space: LPS", "space directions: (0.2,0,0) (0,0.3,0) (0,0,1) none"


def write_nrrd(path, pixels, *lines, encoding="raw", content=None):
    sizes = " ".join(map(str, pixels.shape[::-1]))
    head = ["NRRD0005", "type: uchar", f"dimension: {pixels.ndim}", f"sizes: {sizes}"]
    text = "\n".join([*head, f"encoding: {encoding}", *lines, "\n"])
    path.write_bytes(text.encode() + (pixels.tobytes() if content is None else content))
    return path


def write_mha(path, pixels, *lines, data="LOCAL", content=None):
    head = [f"NDims = {pixels.ndim}", f"DimSize = {' '.join(map(str, pixels.shape[::-1]))}"]
    text = "\n".join([*head, *lines, "ElementType = MET_UCHAR", f"ElementDataFile = {data}\n"])
    path.write_bytes(text.encode() + (pixels.tobytes() if content is None else content))
    return path


def exported(scan, path):
    mask = np.resize(FRAMES > 99, scan.shape)
    us.write_mask(path, mask, like=scan)
    back = us.read(path)
    np.testing.assert_array_equal(back.data, mask)
    return back


def geometry(path):
    image = sitk.ReadImage(path)
    return [*image.GetSize(), *image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()]


@pytest.mark.parametrize("kept", [0, 1 << 20])
@pytest.mark.parametrize("suffix", [".nii.gz", ".mha", ".mhd", ".nrrd", ".nhdr"])
def test_damage_to_compressed_pixels_is_refused_on_opening(tmp_path, monkeypatch, suffix, kept):
    monkeypatch.setattr(pixel_data, "_KEPT_BYTES", kept)
    path = tmp_path / f"a{suffix}"
    sitk.WriteImage(sitk.GetImageFromArray(FRAMES // 16, isVector=False), path, True)
    file = max(tmp_path.iterdir(), key=lambda each: each.stat().st_size)
    whole = file.read_bytes()
    for place in (*range(len(whole) - 1200, len(whole) - 20, 97), -4, -1):
        flipped = bytearray(whole)
        flipped[place] ^= 0x10
        for damaged in (flipped, whole[:place]):
            file.write_bytes(damaged)
            with pytest.raises(us.InputError, match=rf"{path.name}.*(damaged|truncated)"):
                us.read(path)


def test_a_long_compressed_cine_is_read_from_anywhere(tmp_path, monkeypatch):
    for name, size in {"_KEPT_BYTES": 0, "_BOOKMARK_BYTES": 700, "_CHUNK_BYTES": 90}.items():
        monkeypatch.setattr(pixel_data, name, size)
    frames = FRAMES // 128 * (np.arange(5) % 2)[:, None, None].astype(np.uint8)
    stream = gzip.compress(frames.tobytes()[:1000]) + gzip.compress(frames.tobytes()[1000:])
    scan = us.read(write_nrrd(tmp_path / "a.nrrd", frames, encoding="gz", content=stream + b"\n"))
    np.testing.assert_array_equal(scan.data[::-1], frames[::-1])


@pytest.mark.parametrize("suffix", [".nii", ".mha", ".nrrd"])
@pytest.mark.parametrize("dtype", ["i1", "i2", "u2", "i4", "u8", "f4", "f8"])
def test_pixel_types(tmp_path, suffix, dtype):
    frames = (FRAMES // 2).astype(dtype)
    sitk.WriteImage(sitk.GetImageFromArray(frames, isVector=False), tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(us.read(tmp_path / f"a{suffix}").data[:], frames, strict=True)


@pytest.mark.parametrize("suffix", [".nii", ".mha", ".nrrd"])
@pytest.mark.parametrize("shape", [(20, 30, 3), (2, 20, 30, 3)])
def test_colour_written_by_itk(tmp_path, speckle, suffix, shape):
    sitk.WriteImage(sitk.GetImageFromArray(speckle(*shape), isVector=True), tmp_path / f"a{suffix}")
    scan = us.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(scan.pixels, speckle(*shape))
    exported(scan, tmp_path / f"m{suffix}")


def test_other_ways_to_store_pixels(tmp_path):
    raw, text = FRAMES.tobytes(), " ".join(map(str, FRAMES.flat)).encode()
    (tmp_path / "padded.bin").write_bytes(b"one\ntwo\nxyz" + raw)
    for index, frame in enumerate(FRAMES):
        (tmp_path / f"f{index:02}.bin").write_bytes(frame.tobytes())
        (tmp_path / f"z{index}.bin").write_bytes(zlib.compress(frame.tobytes()))
    listed = "\n".join(["LIST", *(f"f{index:02}.bin" for index in range(5))])
    detached = {"content": b""}
    padded = "data file: padded.bin"
    for path in (
        write_nrrd(tmp_path / "a.nrrd", FRAMES, encoding="ascii", content=text),
        write_nrrd(tmp_path / "b.nrrd", FRAMES, encoding="hex", content=raw.hex().encode()),
        write_nrrd(tmp_path / "c.nhdr", FRAMES, padded, "line skip: 2", "byte skip: 3", **detached),
        write_nrrd(tmp_path / "d.nhdr", FRAMES, padded, "byte skip: -1", **detached),
        write_nrrd(tmp_path / "e.nhdr", FRAMES, "data file: f%02d.bin 0 4 1", **detached),
        write_nrrd(tmp_path / "f.nhdr", FRAMES, f"data file: {listed}", **detached),
        write_mha(tmp_path / "a.mha", FRAMES, "BinaryData = False", content=text),
        write_mha(tmp_path / "b.mhd", FRAMES, "HeaderSize = 11", data="padded.bin", **detached),
        write_mha(tmp_path / "c.mhd", FRAMES, "HeaderSize = -1", data="padded.bin", **detached),
        write_mha(tmp_path / "d.mhd", FRAMES, data=listed, **detached),
        write_mha(tmp_path / "e.mhd", FRAMES, "CompressedData = True", data="z%d.bin 0 4 1"),
    ):
        np.testing.assert_array_equal(us.read(path).data, FRAMES, err_msg=path.name)
    (tmp_path / "f03.bin").unlink()
    with pytest.raises(us.InputError, match=r"f03\.bin, which is missing"):
        us.read(tmp_path / "d.mhd")


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_big_endian_rescaled_nifti(tmp_path, kind):
    image = kind(FRAMES.T.astype(">i2"), np.diag([0.2, 0.3, 1, 1]), kind.header_class(None, ">"))
    image.set_data_dtype(">i2")
    image.header.set_slope_inter(2, -5)
    image.to_filename(tmp_path / "a.nii")
    scan = us.read(tmp_path / "a.nii")
    np.testing.assert_array_equal(scan.data, FRAMES * 2.0 - 5)
    assert scan.spacing == pytest.approx((0.3, 0.2))


@pytest.mark.parametrize("suffix", MASKS)
@pytest.mark.parametrize(
    "lines",
    [
        ("spacings: 0.02 0.03", 'units: "cm" "cm"'),
        ("spacings: 0.02 300", 'units: "cm" "µm"'),
        ("spacings: 0.2 0.3", 'units: "" ""'),
        ("spacings: 0.2 0.3", 'units: "" "mm"'),
        ("space dimension: 2", "space directions: (0,0.02) (0.3,0)", 'space units: "mm" "cm"'),
        ("ElementSpacing = 0.02 0.03", "DistanceUnits = cm"),
        ("ElementSize = 200 300", "DistanceUnits = um"),
        ("ElementSpacing = 0.2 0.3", "DistanceUnits = ?"),
    ],
)
def test_units_are_read_and_reach_the_mask(tmp_path, lines, suffix):
    write, name = (write_mha, "a.mha") if "=" in lines[0] else (write_nrrd, "a.nrrd")
    scan = us.read(write(tmp_path / name, FRAMES[0], *lines))
    mask = tmp_path / f"m{suffix}"
    assert scan.spacing == pytest.approx((0.3, 0.2))
    assert exported(scan, mask).spacing == pytest.approx((0.3, 0.2))
    if name.endswith(suffix):  # ITK ignores these units, and must still lay one on the other
        assert geometry(mask) == pytest.approx(geometry(scan.path))
    else:
        assert sitk.ReadImage(mask).GetSpacing()[:2] == pytest.approx((0.2, 0.3))


@pytest.mark.parametrize("suffix", MASKS)
@pytest.mark.parametrize(
    ("units", "aspect"), [('"cm" ""', None), ('"mm" "deg"', None), ('"pixel" "pixel"', (1.5, 1))]
)
def test_an_unknown_unit_gives_no_scale(tmp_path, suffix, units, aspect):
    path = write_nrrd(tmp_path / "a.nrrd", FRAMES[0], "spacings: 0.2 0.3", f"units: {units}")
    scan = us.read(path)
    assert (scan.spacing, scan.aspect) == (None, aspect and pytest.approx(aspect))
    assert exported(scan, tmp_path / f"m{suffix}").spacing is None


@pytest.mark.parametrize("suffix", [*MASKS, ".tif"])
def test_a_mask_keeps_the_aspect_but_gains_no_scale(tmp_path, suffix):
    back = exported(Scan(FRAMES, aspect=PixelAspect((4 / 3, 1))), tmp_path / f"m{suffix}")
    assert (back.spacing, back.aspect) == (None, pytest.approx((4 / 3, 1)))


@pytest.mark.parametrize("suffix", MASKS)
@pytest.mark.parametrize(("unit", "mm"), [("mm", 1), ("meter", 1e3), ("micron", 1e-3)])
@pytest.mark.parametrize("form", ["sform", "qform"])
def test_a_2d_nifti_keeps_its_origin_tilt_and_unit(tmp_path, suffix, unit, mm, form):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [0.2, 0.3, 1]
    affine[:3, 3] = 5, -7, 9
    image = nibabel.Nifti1Image(FRAMES[0].T, None)
    getattr(image, f"set_{form}")(np.diag([1 / mm] * 3 + [1]) @ affine, "scanner")
    image.header.set_zooms((0.2 / mm, 0.3 / mm))
    image.header.set_xyzt_units(unit)
    image.to_filename(tmp_path / "a.nii")
    mask = tmp_path / f"m{suffix}"
    assert exported(us.read(tmp_path / "a.nii"), mask).spacing == pytest.approx((0.3, 0.2))
    if "nii" in suffix:
        back = nibabel.load(mask)
        assert (back.shape, back.header.get_xyzt_units()[0]) == ((30, 20), unit)
        np.testing.assert_array_equal(back.affine, nibabel.load(tmp_path / "a.nii").affine)
    else:
        corner = sitk.ReadImage(mask).TransformIndexToPhysicalPoint((29, 19, 0))
        assert corner == pytest.approx((affine @ [29, 19, 0, 1])[:3] * [-1, -1, 1], abs=1e-4)


@pytest.mark.parametrize("suffix", MASKS)
@pytest.mark.parametrize("space", ["RAS", "left-anterior-superior", "LPS"])
def test_a_nrrd_space_is_converted_as_itk_does(tmp_path, suffix, space):
    lines = "space directions: (0,0.2,0) (0.18,0,0.24) (-0.8,0,0.6)", "space origin: (5,-7,9)"
    path = write_nrrd(tmp_path / "a.nrrd", FRAMES, f"space: {space}", *lines)
    exported(us.read(path), tmp_path / f"m{suffix}")
    assert geometry(tmp_path / f"m{suffix}") == pytest.approx(geometry(path), abs=1e-5)


def test_skewed_pixels_have_no_spacing(tmp_path):
    lines = "space dimension: 2", "space directions: (0.2,0) (0.1,0.3)"
    assert us.read(write_nrrd(tmp_path / "a.nrrd", FRAMES[0], *lines)).spacing is None


@pytest.mark.parametrize(
    ("axis", "lines"),
    [
        (2, ("kinds: time space space", "spacings: 0.04 0.2 0.3")),
        (2, ("spacings: 40 0.02 0.03", 'units: "ms" "cm" "cm"')),
        (1, ("kinds: domain time domain", "spacings: 0.2 0.04 0.3", 'units: "" "s" ""')),
        (0, ("kinds: domain domain time", "spacings: 0.2 0.3 40", 'units: "mm" "mm" "ms"')),
        (2, ("space: RAST", "space directions: (0,0,0,0.04) (0.2,0,0,0) (0,0.3,0,0)")),
    ],
)
def test_the_time_axis_may_come_anywhere(tmp_path, axis, lines):
    scan = us.read(write_nrrd(tmp_path / "a.nrrd", np.moveaxis(FRAMES, 0, axis), *lines))
    np.testing.assert_array_equal(scan.data, FRAMES)
    for each in (scan, exported(scan, tmp_path / "m.nrrd"), exported(scan, tmp_path / "m.mha")):
        assert (*each.spacing, each.frame_time) == pytest.approx((0.3, 0.2, 0.04))
    assert list(nrrd.read_header(str(tmp_path / "m.nrrd"))["sizes"]).index(5) == 2 - axis


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(("unit", "factor"), [("s", 1), ("", 1), ("ms", 1000)])
def test_the_mask_of_a_slicer_sequence_is_a_timed_sequence(tmp_path, speckle, colour, unit, factor):
    pixels = speckle(5, 1, 20, 30, 3) if colour else FRAMES[:, None]
    index = " ".join(f"{(7 + time) * factor:g}" for time in TIMES)
    lines = [
        PLANE[0],
        PLANE[1].replace(": ", ": none " if colour else ": "),
        f"kinds: {'RGB-color ' * colour}domain domain domain list",
        "labels: " + '"" ' * (3 + colour) + '"time"',
        "units: " + '"" ' * (3 + colour) + f'"{unit}"',
        f"axis {3 + colour} index type:=numeric",
        f"axis {3 + colour} index values:={index}",
        "PatientName:=Roe",
    ]
    scan = us.read(write_nrrd(tmp_path / "a.seq.nrrd", pixels, *lines))
    np.testing.assert_array_equal(scan.pixels, pixels[:, 0])
    for each in (scan, exported(scan, tmp_path / "m.nrrd")):
        assert each.frame_times == pytest.approx(TIMES)
    header = nrrd.read_header(str(tmp_path / "m.nrrd"))
    assert header["kinds"] == ["domain", "domain", "domain", "list"]
    assert (header["axis 3 index type"], header["axis 3 index values"]) == ("numeric", index)
    assert (header["labels"][3], header["units"][3]) == ("time", unit)
    assert "PatientName" not in header
    assert sitk.ReadImage(tmp_path / "m.nrrd").GetSpacing()[:3] == pytest.approx((0.2, 0.3, 1))


@pytest.mark.parametrize("index", ["0 2 4 6 8", "Roe a b c d"])
def test_an_index_that_is_no_time_gives_none(tmp_path, index):
    lines = *PLANE, "kinds: domain domain domain list", f"axis 3 index values:={index}"
    scan = us.read(write_nrrd(tmp_path / "a.nrrd", FRAMES[:, None], *lines))
    assert scan.frame_time is exported(scan, tmp_path / "m.nrrd").frame_time is None
    assert b"Roe" not in (tmp_path / "m.nrrd").read_bytes()


def test_any_cine_can_be_written_as_a_sequence(tmp_path):
    back = exported(Scan(FRAMES, spacing=(0.3, 0.2)).with_times(TIMES), tmp_path / "m.seq.nrrd")
    assert (back.spacing, list(back.frame_times)) == (pytest.approx((0.3, 0.2)), TIMES)
    assert nrrd.read_header(str(back.path))["kinds"][3] == "list"
    assert sitk.ReadImage(back.path).GetSize()[:3] == (30, 20, 1)


@pytest.mark.parametrize(
    ("write", "name", "mark"), [(write_mha, "a.mha", " = "), (write_nrrd, "a.nrrd", ":=")]
)
def test_plus_timestamps_give_each_frame_its_time(tmp_path, write, name, mark):
    lines = [f"Seq_Frame{n:04}_Timestamp{mark}{1234.5 + time}" for n, time in enumerate(TIMES)]
    lines += [f"Seq_Frame{n:04}_UnfilteredTimestamp{mark}{n}" for n in range(5)]
    scan = us.read(write(tmp_path / name, FRAMES, *lines))
    for each in (scan, exported(scan, tmp_path / "m.mha"), exported(scan, tmp_path / "m.nrrd")):
        assert each.frame_times == pytest.approx(TIMES)
    assert exported(scan, tmp_path / "m.tif").frame_time is None  # one interval would be wrong


def test_what_is_no_cine_is_refused(tmp_path):
    volumes = np.zeros((2, 2, 20, 30), np.uint8)
    layers = *PLANE, "kinds: domain domain domain list", "Segment0_ID:=a"
    for path, message in (
        (write_nrrd(tmp_path / "a.nrrd", volumes), "not a 2D"),
        (write_mha(tmp_path / "a.mha", volumes), "not a 2D"),
        (write_nrrd(tmp_path / "b.nrrd", volumes[:, :1], *layers), "overlapping segments"),
        (write_nrrd(tmp_path / "c.nrrd", FRAMES, encoding="bzip2"), "bzip2"),
    ):
        with pytest.raises(us.InputError, match=message):
            us.read(path)


def test_a_header_that_claims_too_few_compressed_frames_is_refused(tmp_path):
    content = zlib.compress(FRAMES.tobytes())
    path = write_mha(tmp_path / "a.mha", FRAMES[:4], "CompressedData = True", content=content)
    with pytest.raises(us.InputError, match="more than its header says"):
        us.read(path)
