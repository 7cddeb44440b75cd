"""Cohorts through the command: time, and memory as they grow. Also opening long cines.

python benchmarks/cohort.py DATA [--only SECTION ...] [--patients 100] [--copies 10]

Only `stills` reads DATA.
"""

import tempfile
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pydicom
import SimpleITK as sitk
import tifffile
from arguments import parser_for
from cines import ECHO
from commands import command
from peers import timed
from PIL import Image
from pydicom.encaps import encapsulate, generate_frames
from report import table

import napari_usseg as us

FRAMES = 1000
COLUMNS = ("seconds", "CPU seconds", "command, MB", "largest worker, MB")
HALF_CYCLE = ("--phases", 0, -1)


def linked_patients(folder: Path, count: int, cines: list[Path]) -> Path:
    """A folder of patients who each have links to the same cines."""
    for patient in range(count):
        (own := folder / f"{patient:04}").mkdir(parents=True)
        for cine in cines:
            (own / cine.name).symlink_to(cine)
    return folder


def cohort_row(count: int, *arguments) -> list:
    with tempfile.TemporaryDirectory() as out:
        return [count, *(f"{value:.0f}" for value in command(*arguments, "--out", out))]


def patients(arguments, scratch: Path) -> None:
    """`analyse` on two cines each: the real one, and the same begun half a second later."""
    cines = [scratch / "first.dcm", scratch / "second.dcm"]
    for path, start in zip(cines, (0, 15), strict=True):
        write_echo(path, np.roll(np.arange(120), -start))
    rows = (
        cohort_row(count, "analyse", linked_patients(scratch / str(count), count, cines))
        for count in (2, arguments.patients)  # the first run fills the cache of kernels
    )
    table("Patients with two DICOM cines of 120 x 480 x 640", ["patients", *COLUMNS], rows)


def memory(arguments, scratch: Path) -> None:
    """The same with short clips, so that ten times as many patients take only minutes."""
    cines = [scratch / "first.dcm", scratch / "second.dcm"]
    for path, step in zip(cines, (2, 5), strict=True):
        write_echo(path, range(20, 31, step))
    rows = (
        cohort_row(
            count, "analyse", linked_patients(scratch / str(count), count, cines), *HALF_CYCLE
        )
        for count in (arguments.patients, arguments.copies * arguments.patients)
    )
    table("Patients with two short clips", ["patients", *COLUMNS], rows)


def stills(arguments, scratch: Path) -> None:
    """`segment` on copies of the validation ventricles."""
    cases = pd.read_csv(arguments.data / "ventricle" / "cases.csv").query("split == 'val'")
    images = (arguments.data / "ventricle" / "val" / "images").resolve()

    def row(copies: int) -> list:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        prompts = pd.concat([cases.assign(copy=copy) for copy in range(copies)])
        prompts["file"] = prompts.name + "_" + prompts["copy"].astype(str) + ".png"
        for each in prompts.itertuples():
            (folder / each.file).symlink_to(images / f"{each.name}.png")
        prompts.to_csv(folder / "cases.csv", index=False)
        options = ["--prompts", folder / "cases.csv", "--prior", arguments.prior or "heart"]
        return cohort_row(len(prompts), "segment", folder, *options)

    table("Stills from three points", ["files", *COLUMNS], map(row, (1, arguments.copies)))


def write_echo(path: Path, frames) -> pydicom.Dataset:
    """A JPEG DICOM of these frames of the real cine."""
    file = pydicom.dcmread(ECHO)
    jpegs = list(generate_frames(file.PixelData, number_of_frames=file.NumberOfFrames))
    file.PixelData = encapsulate([jpegs[index] for index in frames], has_bot=False)
    file.NumberOfFrames = len(frames)
    file.save_as(path)
    return file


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


def opening(arguments, scratch: Path) -> None:
    def row(path: Path) -> list:
        scan, opened = timed(us.read, path)
        jump, step = (timed(scan.frame, index)[1] for index in (700, 701))
        return [path.name, f"{opened:.0f}", f"{jump:.0f}", f"{step:.1f}"]

    header = ["file", "open, ms", "frame 700, ms", "the next frame, ms"]
    table("1,000 frames of 480 x 640", header, map(row, long_cines(scratch)))


def main() -> None:
    sections = {each.__name__: each for each in (patients, memory, stills, opening)}
    parser = parser_for(__doc__, "data", "--prior", sections=sections)
    parser.add_argument("--patients", type=int, default=100)
    parser.add_argument("--copies", type=int, default=10, help="how much larger the large run is")
    arguments = parser.parse_args()
    for name in arguments.only or sections:
        with tempfile.TemporaryDirectory() as scratch:
            sections[name](arguments, Path(scratch))


if __name__ == "__main__":
    main()
