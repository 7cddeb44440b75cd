"""Every feature through the function, the command and the widgets, beside its peers.

xvfb-run -a python benchmarks/speed.py [--only SECTION ...] [--cpu]

It needs no data. Hearts in motion are pydicom's echo cine, resized and repeated; the other inputs
are phantoms with a seed that nothing was tuned on. Peers run on one thread, and are in italics.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
import SimpleITK as sitk
from arguments import parser_for
from cines import ECHO, heart_loop, vessel_loop, write_cine, write_echo
from cohort import COLUMNS, cohort_memory, many_stills, opening, patients
from commands import command
from peers import blind_ellipse, box_crop, chan_vese
from pydicom import examples
from report import table
from tracking import dis_flow
from variational import by_rof, minimum_cut

import napari_usseg as us
from napari_usseg.annotation.autosave import Autosave
from napari_usseg.geometry.contours import resample
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.speckle import phantoms
from napari_usseg.speckle.noise import cost_difference, fit_noise_models

SIZES = (128, 512, 2048)
CINES = ((128, 30), (512, 120), (2048, 30))  # (pixels, frames)
LONGEST = 10_000  # frames
SEED, FRAME_RATE = 9001, 30
MOST_REPEATED = 1000  # frames of a long cine that the other functions get
CHAN_VESE, LEVEL_SET = "*scikit-image's morphological Chan-Vese*", "*SimpleITK's level set*"


class Timer:
    """Times by the wall clock or, for a busy machine, by the CPU time used."""

    def __init__(self, by_cpu):
        self.by_cpu, self._clock = by_cpu, time.process_time if by_cpu else time.perf_counter

    def once(self, function, *arguments, **keywords):
        """Milliseconds."""
        start = self._clock()
        function(*arguments, **keywords)
        return 1000 * (self._clock() - start)

    def median(self, function, *arguments, **keywords):
        """Milliseconds, of as many further runs as fit into half a second."""
        run = partial(self.once, function, *arguments, **keywords)
        first = run()
        return np.median([run() for _ in range(int(min(9, 500 // first)))] or [first])

    def command_once(self, *arguments, **environment):
        """The seconds of a command, with a new `--out`."""
        with tempfile.TemporaryDirectory() as folder:
            run = command(*arguments, "--out", Path(folder) / "out", **environment)
        return run.cpu_seconds if self.by_cpu else run.seconds

    def command(self, *arguments, runs=1):
        """Their median, after a run that compiles any kernel not used before."""
        return np.median([self.command_once(*arguments) for _ in range(1 + runs)][1:])

    def script(self, name, *arguments, **environment):
        """The seconds that another benchmark prints: by the wall clock, and then by CPU time."""
        line = [sys.executable, Path(__file__).with_name(name), *arguments]
        printed = subprocess.check_output(line, env=os.environ | environment)
        return float(printed.split()[self.by_cpu])


def box_of(mask):
    points = np.argwhere(mask)
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def level_set(image, box):
    """SimpleITK's geodesic active contour: 50 steps on the box's crop."""
    crop = box_crop(box)
    grey = sitk.GetImageFromArray(image[crop].astype(np.float32))
    speed = sitk.BoundedReciprocal(sitk.GradientMagnitudeRecursiveGaussian(grey, 2.0))
    start = sitk.GetImageFromArray(blind_ellipse(image.shape, box)[crop].astype(np.uint8))
    distance = sitk.Cast(sitk.SignedMaurerDistanceMap(start, False, False), sitk.sitkFloat32)
    speed = sitk.Cast(speed, sitk.sitkFloat32)
    return sitk.GeodesicActiveContourLevelSet(distance, speed, 0.0, numberOfIterations=50)


def still_times(timer, image, mask):
    box, time_of = box_of(mask), timer.median
    segment = partial(time_of, us.segment, image)
    contour = resample(us.segment(image, box=box).contour, 36)
    amplitudes = GreyScale.of(image).amplitudes(image)[box_crop(box)]
    inside = mask[box_crop(box)]
    cost = cost_difference(amplitudes, *fit_noise_models("rayleigh", amplitudes, [inside, ~inside]))
    times = {
        "general model, box": segment(box=box),
        "general model, click": segment(point=np.argwhere(mask).mean(axis=0)),
        "heart model, no prompt": segment(prior=us.heart_prior()),
        "heart model, box": segment(box=box, prior=us.heart_prior()),
        "snake, box": segment(box=box, method="snake"),
        "variational with a shape prior, box": segment(box=box, prior=us.ventricle_prior()),
        CHAN_VESE: time_of(chan_vese, image, box),
        LEVEL_SET: time_of(level_set, image, box),
        "two-phase step on the box's crop": time_of(by_rof, cost, 3.0),
        "*PyMaxflow on the same*": time_of(minimum_cut, cost, 3.0),
        "refit": time_of(us.refit, image, contour, contour[:1] + len(image) / 100),
        "ICE": time_of(us.estimate_mixture, image),
        "volume from a mask": time_of(us.lv_volume, mask, spacing=0.3),
    }
    ours = "general model, box", "general model, click", "heart model, no prompt"
    return times | {
        f"ratio: {name} / {each}": times[peer] / times[each]
        for name, peer in (("level set", LEVEL_SET), ("Chan-Vese", CHAN_VESE))
        for each in ours
    }


def stills(timer, scratch):
    hearts = [phantoms.ventricle(size, SEED) for size in SIZES]
    inputs = [(heart.image, heart.mask) for heart in hearts]
    inputs.append(tuple(np.pad(array, 960) for array in inputs[0]))
    still_times(timer, *inputs[0])  # loads the kernels and the models
    columns = [still_times(timer, *pair) for pair in inputs]
    rows = [[name, *(f"{column[name]:.1f}" for column in columns)] for name in columns[0]]
    header = ["ms", *map(str, SIZES), "the 128 scan within 2048"]
    table("Functions on one frame, by pixels a side", header, rows)


def cine_times(timer, scratch, size, count):
    """Milliseconds a frame for each analysis, and in all for saving and the report."""
    loop, (pulse, point) = heart_loop(size, count), vessel_loop(size)
    hearts, vessels = (each[np.arange(count) % len(each)] for each in (loop, pulse))
    scale = {"spacing": 320 / size, "frame_time": 1 / FRAME_RATE}
    first, first_part = us.segment(loop[0], prior=us.heart_prior()).mask, hearts[:MOST_REPEATED]
    exam, folder = us.Exam(), tempfile.mkdtemp(dir=scratch)
    flowed = loop[: 5 if size > 1000 else 30]
    reading = exam.add(us.Scan(hearts, spacing=(320 / size,) * 2, frame_time=1 / FRAME_RATE))
    heart = timer.median(us.analyse_heart, first_part, **scale) / len(first_part)
    whole = timer.once(reading.analyse, "heart") / count
    assert reading.records, "No heart was found, so its time would mean nothing."
    flow = timer.median(dis_flow, flowed, first, None) / (len(flowed) - 1)
    return {
        "heart": heart,
        "heart, into an exam": whole,
        "vessel": timer.median(us.analyse_vessel, vessels, point, **scale) / count,
        "track": timer.median(us.track, first_part, first) / len(first_part),
        "*OpenCV's DIS*": flow,
        "ratio: DIS / heart": flow / heart,
        "report, ms in all": timer.once(us.write_report, exam, scratch / "report.html"),
        "autosave, ms in all": timer.once(lambda: Autosave(exam, folder).close()),
        "save after that, ms in all": timer.once(exam.save, scratch / "exam.usstudy"),
    }


def cines(timer, scratch, cases=CINES):
    names = list(cine_times(timer, scratch, *CINES[0]))  # loads the kernels and the models
    times = (cine_times(timer, scratch, *case).values() for case in cases)
    rows = ([*case, *(f"{ms:.1f}" for ms in row)] for case, row in zip(cases, times, strict=True))
    table("Functions on a cine, ms a frame", ["pixels", "frames", *names], rows)


def long_cine(timer, scratch):
    cines(timer, scratch, [(512, LONGEST)])


def long_cine_memory(timer, scratch):
    pulse, point = vessel_loop(512)

    def rows():
        for count in (LONGEST // 10, LONGEST):
            write_echo(echo := scratch / "echo.dcm", np.arange(count) % 120)
            vessel = (
                write_cine(scratch, pulse, count),
                "--click",
                *point,
                "--frame-rate",
                FRAME_RATE,
            )
            for name, line in (
                ("heart, 640-pixel DICOM", [echo]),
                ("vessel, 512-pixel TIFF", vessel),
            ):
                run = command("analyse", *line, "--out", tempfile.mkdtemp(dir=scratch))
                yield name, count, *(f"{value:.0f}" for value in run)

    table("`analyse` on one long cine", ["", "frames", *COLUMNS], rows())


def prompted(path, mask):
    """The arguments for a scan and a table with its box."""
    prompts, box = path.with_suffix(".csv"), ",".join(map(str, box_of(mask)))
    prompts.write_text(f"file,box_top,box_left,box_bottom,box_right\n{path.name},{box}\n")
    return path, "--prompts", prompts


def still_arguments(scratch, size):
    heart = phantoms.ventricle(size, SEED)
    iio.imwrite(path := scratch / f"still{size}.png", heart.image)
    return prompted(path, heart.mask)


def command_rows(timer, scratch):
    for size in SIZES:
        path, *prompts = still_arguments(scratch, size)
        yield f"`segment`, {size} pixels", timer.command("segment", path, *prompts, runs=3)
    path = still_arguments(scratch, 512)[0]
    yield "`segment --prior heart`, 512 pixels", timer.command("segment", path, "--prior", "heart")
    short = examples.get_path("ybr_color")
    yield "`analyse`, DICOM, 30 frames of 320 pixels", timer.command("analyse", short, runs=3)
    yield "`analyse`, DICOM, 120 frames of 640 pixels", timer.command("analyse", ECHO)
    for size, count in CINES:
        name, options = f"{count:,} frames of {size} pixels", ("--frame-rate", FRAME_RATE)
        path = write_cine(scratch, heart_loop(size, count), count)
        yield f"`analyse`, {name}", timer.command("analyse", path, *options)
        yield f"`track --prior heart`, {name}", timer.command("track", path, "--prior", "heart")
        pulse, point = vessel_loop(size)
        path = write_cine(scratch, pulse, count)
        yield (
            f"`analyse --click`, {name}",
            timer.command("analyse", path, "--click", *point, *options),
        )
    for seed in range(20):
        heart = phantoms.ventricle(256, seed, contraction=seed % 3 / 2)
        for folder, pixels in (("images", heart.image), ("labels", heart.mask.astype(np.uint8))):
            (scratch / "set" / folder).mkdir(parents=True, exist_ok=True)
            iio.imwrite(scratch / "set" / folder / f"{seed}.png", pixels)
    yield "`train --folds 0`, 20 labels", timer.command("train", scratch / "set", "--folds", 0)


def command_line(timer, scratch):
    rows = ((name, f"{seconds:.2f}") for name, seconds in command_rows(timer, scratch))
    table("The command on one file, from start to exit", ["command", "seconds"], rows)


def first_use(timer, scratch):
    """Each door with an empty cache of kernels, and again with the cache that this leaves."""
    doors = {
        "Exam panel: from opening it to 120 analysed frames": (
            timer.script,
            "first_result.py",
            "Exam",
        ),
        "Segment panel: from opening it to a click's outline": (
            timer.script,
            "first_result.py",
            "Segment",
        ),
        "`segment`, 512 pixels": (timer.command_once, "segment", *still_arguments(scratch, 512)),
        "`analyse`, 30 frames": (timer.command_once, "analyse", examples.get_path("ybr_color")),
    }

    def row(name, run, *arguments):
        cache = tempfile.mkdtemp(dir=scratch)
        return name, *(f"{run(*arguments, NUMBA_CACHE_DIR=cache):.2f}" for _ in range(2))

    rows = (row(name, *door) for name, door in doors.items())
    table("The first result in a new process", ["seconds", "after an install", "later"], rows)


def widgets(timer, scratch):
    print("\n### Widgets", flush=True)
    line = [sys.executable, Path(__file__).with_name("widgets.py"), *["--cpu"] * timer.by_cpu]
    subprocess.run(line, check=True)


SECTIONS = (
    *(stills, cines, long_cine),
    *(command_line, long_cine_memory, patients, cohort_memory, many_stills, opening),
    *(first_use, widgets),
)


def main():
    sections = {each.__name__: each for each in SECTIONS}
    parser = parser_for(__doc__, sections=sections)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    for name in arguments.only or sections:
        with tempfile.TemporaryDirectory() as scratch:
            sections[name](Timer(arguments.cpu), Path(scratch))


if __name__ == "__main__":
    main()
