"""The sections of speed.py on many files: cohorts through the command, and opening long cines."""

import tempfile
from pathlib import Path

import av
import numpy as np
import pydicom
import SimpleITK as sitk
import tifffile
from cines import ECHO, write_echo
from commands import command
from peers import timed
from PIL import Image
from report import table

import napari_usseg as us

FRAMES, PATIENTS = 1000, 100
COLUMNS = ("seconds", "CPU seconds", "command, MB", "largest worker, MB")


def linked_patients(folder: Path, count: int, files: list[Path]) -> Path:
    """A new folder of patients who each have links to the same files."""
    cohort = Path(tempfile.mkdtemp(dir=folder))
    for patient in range(count):
        (own := cohort / f"{patient:04}").mkdir()
        for file in files:
            (own / file.name).symlink_to(file)
    return cohort


def cohort_rows(scratch: Path, files: list[Path], counts: list[int], *arguments):
    for count in counts:
        inputs, out = linked_patients(scratch, count, files), tempfile.mkdtemp(dir=scratch)
        yield [count, *(f"{value:.0f}" for value in command(*arguments, inputs, "--out", out))]


def patients(timer, scratch: Path) -> None:
    """`analyse` on two cines each: the real one, and the same begun half a second later."""
    cines = [scratch / "first.dcm", scratch / "second.dcm"]
    for path, start in zip(cines, (0, 15), strict=True):
        write_echo(path, np.roll(np.arange(120), -start))
    rows = cohort_rows(scratch, cines, [2, PATIENTS], "analyse")  # the first compiles the kernels
    table("Patients with two DICOM cines of 120 x 480 x 640", ["patients", *COLUMNS], rows)


def cohort_memory(timer, scratch: Path) -> None:
    """The same with short clips, so that ten times as many patients take only minutes."""
    cines = [scratch / "first.dcm", scratch / "second.dcm"]
    for path, frames in zip(cines, ((20, 25, 30), (48, 59)), strict=True):
        write_echo(path, frames)
    rows = cohort_rows(scratch, cines, [PATIENTS, 10 * PATIENTS], "analyse", "--phases", 0, -1)
    table("Patients with two short clips", ["patients", *COLUMNS], rows)


def many_stills(timer, scratch: Path) -> None:
    """`segment` with the heart model on a frame of the real cine."""
    Image.fromarray(us.read(ECHO).frame(20)).save(still := scratch / "still.png")
    rows = cohort_rows(scratch, [still], [PATIENTS, 10 * PATIENTS], "segment", "--prior", "heart")
    table("Stills of 480 x 640", ["files", *COLUMNS], rows)


def long_cines(scratch: Path) -> list[Path]:
    """pydicom's 480 x 640 echo, looped to 1,000 frames, in each kind of container."""
    frames = np.resize(np.asarray(us.read(ECHO).data[:40]), (FRAMES, 480, 640))
    file = write_echo(scratch / "jpeg.dcm", np.arange(FRAMES) % 120)
    plain = pydicom.Dataset()
    plain.SOPClassUID = file.SOPClassUID
    plain.set_pixel_data(frames, "MONOCHROME2", 8)
    plain.save_as(scratch / "uncompressed.dcm", enforce_file_format=True)
    for name in ("plain.nii", "zip.nii.gz", "plain.mha", "zip.mha", "plain.nrrd", "zip.nrrd"):
        sitk.WriteImage(sitk.GetImageFromArray(frames), scratch / name, name.startswith("zip"))
    tifffile.imwrite(scratch / "stack.tif", frames)
    for name, codec in (("h264.mp4", "h264"), ("mjpeg.avi", "mjpeg")):
        with av.open(str(scratch / name), "w") as container:
            stream = container.add_stream(codec, 30, {"preset": "ultrafast", "g": "30"})
            stream.height, stream.width, stream.pix_fmt = 480, 640, "yuvj420p"
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
            container.mux(stream.encode())
    (scratch / "folder").mkdir()
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(scratch / "folder" / f"{index}.png", compress_level=1)
    return sorted(scratch.iterdir())


def opening(timer, scratch: Path) -> None:
    """How soon a long cine shows a frame."""

    def row(path: Path) -> list:
        scan, opened = timed(us.read, path)
        jump, step = (timed(scan.frame, index)[1] for index in (700, 701))
        return [path.name, f"{opened:.0f}", f"{jump:.0f}", f"{step:.1f}"]

    header = ["file", "open, ms", "frame 700, ms", "the next frame, ms"]
    table("1,000 frames of 480 x 640", header, map(row, long_cines(scratch)))
