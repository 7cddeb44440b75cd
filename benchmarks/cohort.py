"""The command line: time for a folder, memory as the cohort grows, and opening long cines.

python benchmarks/cohort.py DATA [--prior FILE] [--copies 10]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pandas as pd
import psutil
import pydicom
import SimpleITK as sitk
import tifffile
from peers import timed
from PIL import Image
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate, generate_frames

import napari_usseg as us

FRAMES = 1000


def command(*arguments) -> tuple[float, float, float]:
    """Wall seconds, and the peak MB of the command's own process and of its largest worker."""
    start, peaks = time.perf_counter(), {}
    line = [sys.executable, "-m", "napari_usseg.batch", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    watched = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in (watched, *watched.children()):
                peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss / 1e6)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
    if process.returncode:
        raise SystemExit(f"{' '.join(line)} ended with status {process.returncode}.")
    return time.perf_counter() - start, peaks.pop(process.pid), max(peaks.values(), default=np.nan)


def cohorts(data: Path, scratch: Path, prior: str | None, copies: int) -> None:
    cases = pd.read_csv(data / "ventricle" / "cases.csv").query("split == 'val'")
    images = (data / "ventricle" / "val" / "images").resolve()
    print("| files | seconds | files a second | command, MB | largest worker, MB |")
    print("|---|---|---|---|---|")
    for run, count in enumerate((1, 1, copies)):  # the first run warms the caches
        folder = scratch / f"cohort{run}"
        folder.mkdir()
        table = pd.concat([cases.assign(copy=copy) for copy in range(count)])[: None if run else 4]
        table["file"] = table.name + "_" + table["copy"].astype(str) + ".png"
        for row in table.itertuples():
            (folder / row.file).symlink_to(images / f"{row.name}.png")
        table.to_csv(folder / "cases.csv", index=False)
        options = ["--prompts", folder / "cases.csv", "--out", scratch / f"out{run}"]
        seconds, own, worker = command("segment", folder, *options, "--prior", prior or "ventricle")
        if run:
            rate = len(table) / seconds
            print(f"| {len(table)} | {seconds:.1f} | {rate:.0f} | {own:.0f} | {worker:.0f} |")


def long_cines(scratch: Path) -> list[Path]:
    """pydicom's 480 x 640 echo, looped to 1,000 frames, in each kind of container."""
    source = get_testdata_file("color3d_jpeg_baseline.dcm")
    frames = np.resize(np.asarray(us.read(source).data[:40]), (FRAMES, 480, 640))
    file = pydicom.dcmread(source)
    jpegs = list(generate_frames(file.PixelData, number_of_frames=120))
    file.PixelData = encapsulate([jpegs[index % 120] for index in range(FRAMES)], has_bot=False)
    file.NumberOfFrames = FRAMES
    file.save_as(scratch / "jpeg.dcm")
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


def opening(scratch: Path) -> None:
    print("| 1,000 frames of 480 x 640 | open, ms | frame 700, ms | the next frame, ms |")
    print("|---|---|---|---|")
    for path in long_cines(scratch):
        scan, opened = timed(us.read, path)
        jump, step = (timed(scan.frame, index)[1] for index in (700, 701))
        print(f"| {path.name} | {opened:.0f} | {jump:.0f} | {step:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--prior", help="a .usprior file; by default the built-in prior")
    parser.add_argument("--copies", type=int, default=10, help="of val, in the large cohort")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        cohorts(arguments.data, Path(first), arguments.prior, arguments.copies)
        print()
        opening(Path(second))
