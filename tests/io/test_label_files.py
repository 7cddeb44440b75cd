import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import napari_usseg as us
from napari_usseg.io.grouping import patient_of, sequence_of
from napari_usseg.io.label_files import holds_labels, read_pair, select_label
from napari_usseg.io.pairing import find_pairs
from napari_usseg.io.training_sets import read_training_set

LABELS = np.zeros((40, 60), np.uint8)
LABELS[5:35, 10:50], LABELS[10:30, 20:40] = 2, 1


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".png", ".jpg"):
        Image.fromarray(pixels).save(path)
    else:
        image = sitk.GetImageFromArray(pixels)
        image.SetSpacing((0.25, 0.5, 1.0)[: pixels.ndim])
        sitk.WriteImage(image, path)
    return path


@pytest.mark.parametrize(
    "layout",
    [
        {"labels/a.png": "images/a.png", "labels/b.png": "images/b.jpg"},
        {"a_mask.png": "a.png", "004_HC_Annotation.png": "004_HC.png"},
        {"train/masks/a.png": "train/images/a.png", "val/masks/a.png": "val/images/a.png"},
        {"labels/p1/a.png": "images/p1/a.png", "labels/p2/a.png": "images/p2/a.png"},
        {"p1/a_gt.png": "p1/a.png", "p2/a_gt.png": None},
        {"labelsTr/lv_001.nii.gz": "imagesTr/lv_001_0000.nii.gz"},
        {"a.png": None, "b.png": None},
    ],
)
def test_pairs_are_found_by_name(tmp_path, layout):
    for name in filter(None, [*layout, *layout.values()]):
        save(tmp_path / name, LABELS)
    found = {pair.name: pair.image for pair in find_pairs(tmp_path)}
    assert found == {labels: image and tmp_path / image for labels, image in layout.items()}


@pytest.mark.parametrize(("suffix", "cine"), [(".nii.gz", "half_sequence"), (".mhd", "sequence")])
def test_camus_as_published(tmp_path, speckle, suffix, cine):
    for patient in ("patient0001", "patient0002"):
        for view in ("2CH", "4CH"):
            stem = tmp_path / "database" / patient / f"{patient}_{view}"
            for phase, count in (("ED", 1), ("ES", 1), (cine, 3)):
                save(
                    stem.with_name(f"{stem.name}_{phase}{suffix}"),
                    speckle(count, 40, 60).astype(np.float32),
                )
                save(stem.with_name(f"{stem.name}_{phase}_gt{suffix}"), np.stack([LABELS] * count))
            stem.with_name(f"Info_{view}.cfg").write_text("ED: 1")
    found = read_training_set(tmp_path)
    assert found.groups == ["patient0001"] * 4 + ["patient0002"] * 4
    assert found.spacings == [(0.5, 0.25)] * 8
    np.testing.assert_array_equal(found.masks, [LABELS == 1] * 8)
    np.testing.assert_array_equal(found.images, [speckle(40, 60)] * 8)


def test_bad_pairs_are_named_and_left_out(tmp_path, speckle):
    for name in ("good", "small", "broken", "alone"):
        save(tmp_path / "drawn" / f"{name}.png", (LABELS > 0) * np.uint8(255))
    save(tmp_path / "scans" / "good.png", speckle(40, 60))
    save(tmp_path / "scans" / "small.png", speckle(20, 30))
    (tmp_path / "scans" / "broken.png").write_text("x")
    found = read_training_set(tmp_path / "scans", tmp_path / "drawn")
    np.testing.assert_array_equal(found.masks, [LABELS > 0])
    assert [problem.split()[0] for problem in found.problems] == [
        "alone.png",
        "broken.png",
        "small.png",
    ]


def test_masks_alone_and_sparse_stacks(tmp_path):
    save(tmp_path / "a.nii.gz", np.stack([0 * LABELS, LABELS, 0 * LABELS, 0 * LABELS]))
    found = read_training_set(tmp_path, label=2)
    assert (found.images, found.names) == (None, ["a.nii.gz, frame 1"])
    np.testing.assert_array_equal(found.masks, [LABELS == 2])


def test_images_are_not_taken_for_masks(tmp_path, speckle):
    save(tmp_path / "a.png", speckle(40, 60))
    with pytest.raises(us.InputError, match="looks like an image"):
        read_training_set(tmp_path)


def test_label_files_are_told_by_their_content(tmp_path, speckle):
    files = {"a.png": LABELS, "b.nii": LABELS.astype(np.float32), "c_mask.png": 0 * LABELS}
    others = {"d_mask.png": speckle(40, 60), "e.png": 0 * LABELS, "f.png": speckle(40, 60) // 32}
    for name, pixels in (files | others).items():
        assert holds_labels(us.read(save(tmp_path / name, pixels))) == (name in files), name


def test_images_named_unlike_their_labels_are_not_passed_over(tmp_path, speckle):
    save(tmp_path / "images" / "img01.png", speckle(40, 60))
    save(tmp_path / "masks" / "mask01.png", LABELS)
    with pytest.raises(us.InputError, match=r"mask01\.png and img01\.png"):
        read_training_set(tmp_path)


def test_white_is_the_label_only_where_it_is_the_only_one():
    np.testing.assert_array_equal(select_label(np.array([[0, 1, 255]]), None), [[0, 1, 0]])
    np.testing.assert_array_equal(select_label(np.arange(256)[None], None)[0], np.arange(256) > 127)
    with pytest.raises(us.InputError, match="85, 170, 255"):
        select_label(np.array([[0, 85, 170, 255]]), None)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("orientation", ["LPS", "RAS", "RPI", "PRS", "SLA", None])
def test_reoriented_labels_fit_their_image(tmp_path, speckle, count, orientation):
    stack = speckle(count, 40, 60) // 100
    image, labels = sitk.GetImageFromArray(speckle(count, 40, 60)), sitk.GetImageFromArray(stack)
    image.SetSpacing((0.25, 0.5, 1))
    image.SetOrigin((5, -7, 9))
    image.SetDirection((-1, 0, 0, 0, 1, 0, 0, 0, 1))
    if orientation:  # otherwise they were saved from a bare array
        labels.CopyInformation(image)
        labels = sitk.DICOMOrient(labels, orientation)
    files = tmp_path / "a.nrrd", tmp_path / "a_seg.nii.gz"
    sitk.WriteImage(image, files[0])
    sitk.WriteImage(labels, files[1])
    np.testing.assert_array_equal(read_pair(*files)[1].data, stack.squeeze())


def test_structures_keep_whole_label_images(tmp_path, speckle):
    stack = np.stack([LABELS, 0 * LABELS, LABELS * (LABELS == 1) + 7 * (LABELS == 2).view("u1")])
    files = {"patient1_4CH_ED": LABELS, "patient1_4CH_ES": LABELS, "patient1_2CH_ED": LABELS % 2}
    for name, labels in (files | {"loop": stack, "other": 9 * LABELS}).items():
        save(tmp_path / f"{name}_gt.nii.gz", labels.astype(np.float32))
        save(tmp_path / f"{name}.nii.gz", speckle(*labels.shape))
    found = read_training_set(tmp_path, structures={"cavity": 1, "wall": 2})
    np.testing.assert_array_equal(found.masks, [stack[0], stack[2], LABELS % 2, LABELS, LABELS])
    assert {mask.dtype.name for mask in found.masks} == {"uint8"}
    assert found.groups == ["loop"] * 2 + ["patient1"] * 3
    assert found.sequences == ["loop", "loop", "patient1_2CH", "patient1_4CH", "patient1_4CH"]
    assert found.problems == ["other_gt.nii.gz was left out. It holds none of the labels 1, 2."]


@pytest.mark.parametrize(
    "options", [{"structures": {}}, {"structures": {"a": 0}}, {"structures": {"a": 1}, "label": 1}]
)
def test_unusable_structures_are_refused(tmp_path, options):
    with pytest.raises(us.InputError, match="structures"):
        read_training_set(tmp_path, **options)


@pytest.mark.parametrize(
    ("name", "patient", "sequence"),
    [
        ("labels/P07_A4C_ED.png", "p07", "P07_A4C"),
        ("smith/2CH/ES_mask.png", "smith", "smith/2CH"),
        ("0x1A-a4c-frame12.png", "0x1A", "0x1A-a4c"),
        ("sub-01/ses-2/plax_seg.nrrd", "sub-01", "sub-01/ses-2/plax"),
        ("benign/loop12.png", "benign/loop12", "benign/loop12"),
        ("edge_tested.png", "edge_tested", "edge_tested"),
    ],
)
def test_a_path_tells_the_patient_and_the_view(name, patient, sequence):
    assert (patient_of(name), sequence_of(name)) == (patient, sequence)


def test_a_damaged_label_file_is_left_out(tmp_path):
    save(tmp_path / "a.nii.gz", LABELS)
    content = bytearray(save(tmp_path / "b.nii.gz", LABELS).read_bytes())
    content[-6] ^= 1  # the checksum
    (tmp_path / "b.nii.gz").write_bytes(content)
    found = read_training_set(tmp_path)
    assert found.names == ["a.nii.gz"]
    assert "damaged" in found.problems[0]


def test_mirrored_labels_over_time_fit_their_image(tmp_path, speckle):
    stack = speckle(3, 1, 40, 60) // 100
    files = tmp_path / "a.nii", tmp_path / "a_seg.nii"
    image = sitk.GetImageFromArray(stack, isVector=False)
    labels = sitk.GetImageFromArray(stack[..., ::-1], isVector=False)
    labels.SetDirection(np.diag([-1.0, 1, 1, 1]).ravel())
    labels.SetOrigin((59, 0, 0, 0))
    sitk.WriteImage(image, files[0])
    sitk.WriteImage(labels, files[1])
    np.testing.assert_array_equal(read_pair(*files)[1].data, stack[:, 0])
