"""Every feature through the function, the widgets and the command line, beside its peers.

xvfb-run -a python benchmarks/speed.py [--only SECTION ...]

It needs no data: the inputs are phantoms with seeds that nothing was tuned on.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
import SimpleITK as sitk
import tifffile
from cohort import command
from peers import blind_ellipse, box_crop, chan_vese, timed
from report import table
from tracking import dis_flow
from variational import by_rof, minimum_cut

import napari_usseg as us
from napari_usseg.geometry.contours import resample
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.measure.tables import beat_rows, frame_rows
from napari_usseg.speckle import phantoms
from napari_usseg.speckle.noise import cost_difference, fit_noise_models

SIZES = (128, 512, 2048)
LENGTHS = (30, 1000)
SEED = 9001
BOX_COLUMNS = "box_top,box_left,box_bottom,box_right"


def milliseconds(function, *arguments, **keywords):
    """The median time, of fewer runs the slower the first one is."""
    first = timed(function, *arguments, **keywords)[1]
    runs = int(min(9, 3000 // first))
    return np.median([timed(function, *arguments, **keywords)[1] for _ in range(runs)] or [first])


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


def still_times(image, mask, prior):
    box = box_of(mask)
    segment = partial(milliseconds, us.segment, image)
    contour = resample(us.segment(image, box=box).contour, 36)
    amplitudes = GreyScale.of(image).amplitudes(image)[box_crop(box)]
    inside = mask[box_crop(box)]
    cost = cost_difference(amplitudes, *fit_noise_models("rayleigh", amplitudes, [inside, ~inside]))
    return {
        "general model, box": segment(box=box),
        "general model, click": segment(point=np.argwhere(mask).mean(axis=0)),
        "variational with a shape prior, box": segment(box=box, prior=us.ventricle_prior()),
        "learned appearance, box": segment(box=box, prior=prior),
        "*scikit-image's morphological Chan-Vese*": milliseconds(chan_vese, image, box),
        "*SimpleITK's geodesic level set*": milliseconds(level_set, image, box),
        "two-phase step on the box's crop": milliseconds(by_rof, cost, 3.0),
        "*PyMaxflow on the same*": milliseconds(minimum_cut, cost, 3.0),
        "refit": milliseconds(us.refit, image, contour, contour[:1] + len(image) / 100),
        "ICE": milliseconds(us.estimate_mixture, image),
        "volume from a mask": milliseconds(us.lv_volume, mask, spacing=0.3),
    }


def functions(scratch, prior):
    hearts = [phantoms.ventricle(size, SEED) for size in SIZES]
    inputs = [(heart.image, heart.mask) for heart in hearts]
    inputs.append(tuple(np.pad(array, 960) for array in inputs[0]))
    columns = [still_times(*pair, prior) for pair in inputs]
    rows = [[name, *(f"{column[name]:.1f}" for column in columns)] for name in columns[0]]
    header = ["ms; peers in italics", *map(str, SIZES), "the 128 scan within 2048"]
    table("Functions on one frame, by pixels a side", header, rows)

    rows = []
    for size, length in [(size, LENGTHS[0]) for size in SIZES] + [(512, LENGTHS[1])]:
        cine = phantoms.beating_ventricle(30, size, seed=SEED)
        frames, first = cine.image[np.arange(length) % 30], cine.mask[0]
        tracked = us.track(frames, first)
        times = (
            milliseconds(us.track, frames, first),
            milliseconds(us.track, frames, first, prior=prior),
            milliseconds(dis_flow, frames[:30], first, None) * length / 30,
            milliseconds(
                lambda t=tracked: beat_rows(frame_rows(t.contours, 0.3, 0.03, "ventricle"))
            ),
        )
        rows.append([size, length, *(f"{time / length:.1f}" for time in times)])
    header = ["pixels", "frames", "track", "track with a prior", "*OpenCV's DIS*", "measure"]
    table("Functions on a cine, ms a frame", header, rows)


def widgets(scratch, prior):
    print("\n### Widgets\n", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name("widgets.py")], check=True)


def command_line(scratch, prior):
    def run(verb, path, mask):
        prompts = path.with_suffix(".csv")
        prompts.write_text(f"file,{BOX_COLUMNS}\n{path.name},{','.join(map(str, box_of(mask)))}\n")
        options = ["--prompts", prompts, "--prior", scratch / "lv.usprior"]
        return f"{command(verb, path, *options, '--out', path.with_suffix(''))[0]:.1f}"

    rows = []
    for size in SIZES:
        heart = phantoms.ventricle(size, SEED)
        iio.imwrite(path := scratch / f"still{size}.png", heart.image)
        rows.append([f"`segment`, {size} pixels", run("segment", path, heart.mask)])
    cine = phantoms.beating_ventricle(30, 512, seed=SEED)
    for length in LENGTHS:
        tifffile.imwrite(path := scratch / f"cine{length}.tif", cine.image[np.arange(length) % 30])
        rows.append([f"`track`, {length} frames of 512 pixels", run("track", path, cine.mask[0])])
    for folder in ("images", "labels"):
        (scratch / "set" / folder).mkdir(parents=True)
    for index, heart in enumerate(training_set()):
        iio.imwrite(scratch / "set" / "images" / f"{index}.png", heart.image)
        iio.imwrite(scratch / "set" / "labels" / f"{index}.png", heart.mask.astype(np.uint8))
    seconds = command("train", scratch / "set", "--folds", 0, "--out", scratch / "new.usprior")[0]
    rows.append(["`train --folds 0`, 20 labels", f"{seconds:.1f}"])
    table("The command, on one file, from start to exit", ["command", "seconds"], rows)


def start_up(scratch, prior):
    def seconds(statement, before="", **environment):
        clock = "import time; start = time.perf_counter()"
        program = f"{before}\n{clock}\n{statement}\nprint(time.perf_counter() - start)"
        line, env = [sys.executable, "-c", program], os.environ | environment
        return f"{float(subprocess.check_output(line, env=env, cwd=scratch)):.2f}"

    np.save(scratch / "heart.npy", phantoms.ventricle(512, SEED).image)
    first = "import numpy, napari_usseg as us; us.segment(numpy.load('heart.npy'), "
    loading = "from napari_usseg.plugin.warm_up import warm_up"
    rows = [
        ["`import napari_usseg`", seconds("import napari_usseg")],
        ["import and a first click", seconds(first + "(200, 256))")],
        [
            "import and a first learned outline",
            seconds(first + "prior=us.load_prior('lv.usprior'))"),
        ],
        [
            "compiling everything, after a fresh install",
            seconds("list(warm_up())", loading, NUMBA_CACHE_DIR=str(scratch / "cache")),
        ],
    ]
    table("A new process", ["", "seconds"], rows)


def training_set():
    return [phantoms.ventricle(256, seed, contraction=seed % 3 / 2) for seed in range(20)]


def main():
    sections = {each.__name__: each for each in (functions, widgets, command_line, start_up)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    names = parser.parse_args().only
    cv2.setNumThreads(1)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    hearts = training_set()
    prior = us.train_prior([heart.mask for heart in hearts], [heart.image for heart in hearts])
    with tempfile.TemporaryDirectory() as scratch:
        prior.save(Path(scratch) / "lv.usprior")
        for name in names:
            sections[name](Path(scratch), prior)


if __name__ == "__main__":
    main()
