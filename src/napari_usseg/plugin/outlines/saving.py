"""A workspace to and from a study file, and its exports."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari.layers import Image

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.io import names
from napari_usseg.io.contours import write_contours
from napari_usseg.io.frames import Frames
from napari_usseg.io.masks import write_mask
from napari_usseg.io.overlays import overlay_steps
from napari_usseg.io.reading import read
from napari_usseg.io.scan import Scan
from napari_usseg.io.study import Study, find_scan, load_study, save_study
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.view import LayerFrames, View, fingerprint_of, view_of
from napari_usseg.plugin.outlines.model import MAX_LABEL, Key, Outlines
from napari_usseg.plugin.outlines.painting import draw_labels
from napari_usseg.plugin.outlines.viewer_state import BUILT_IN, ViewerState
from napari_usseg.plugin.reader import image_layer_data
from napari_usseg.plugin.runner import call
from napari_usseg.prior.archive import SUFFIX
from napari_usseg.prior.file import load_prior
from napari_usseg.prior.model import Prior
from napari_usseg.prior.ventricle import ventricle_prior


def study_of(state: ViewerState) -> Study:
    """The current workspace as it is now."""
    workspace, prior = state.workspace, state.choices.prior
    workspace.collect_paint()
    view, records = workspace.view, workspace.outlines.records
    if not records:
        raise InputError(f"{view.layer.name} has no outlines yet.")
    extra = {"label": state.choices.label, "frame": view.frame}
    extra["built_in_prior"] = prior is not None and prior is state.priors.get(BUILT_IN)
    return Study(
        _shape(view.frames),
        {(key.label, key.frame): record for key, record in records.items()},
        view.spacing,
        view.frame_time,
        deepcopy(workspace.settings) | extra,
        prior.fingerprint if prior else None,
        workspace.fingerprint,
    )


def saving_steps(state: ViewerState, path: Path) -> Steps[None]:
    """Save the study, and beside it the trained prior that it uses."""
    study, prior = study_of(state), state.choices.prior

    def steps() -> Steps[None]:
        yield Step("Saving", 0.0)
        save_study(path, study)
        if prior is not None and not study.settings["built_in_prior"]:
            prior.save(_prior_path(path, study))

    return steps()


@dataclass(frozen=True)
class Opened:
    """A study with its prior, and its image: an open layer, or a scan found beside the file."""

    study: Study
    source: Image | Scan
    prior: Prior | None

    def restore(self, state: ViewerState) -> None:
        """Bring the viewer to the saved state. Undo brings back any outlines that this replaces."""
        image, study = self.source, self.study
        if isinstance(image, Scan):
            data, options, _ = image_layer_data(image, names.stem_of(image.path or Path("scan")))
            image = state.viewer.add_image(data, **options)
        if (
            image not in state.scans
            or _shape(view_of(image, viewer=state.viewer).frames) != study.shape
        ):
            raise InputError("The study's image was closed or turned while the study was read.")
        workspace = state.bring_up(image)
        if (study.spacing, study.frame_time) != (workspace.view.spacing, workspace.view.frame_time):
            calibrate(workspace.view, study.spacing, study.frame_time, state.viewer.layers)
        workspace.settings = dict(study.settings)
        workspace.outlines.rewound.emit()
        records = {Key(*key): record for key, record in study.records.items()}
        workspace.outlines.commit(dict.fromkeys(workspace.outlines.records) | records)
        state.choices.label = study.settings.get("label", 1)
        name = BUILT_IN if study.settings.get("built_in_prior") else "The study's prior"
        state.offer(name, self.prior)
        workspace.view.at(study.settings.get("frame", 0)).show_in(state.viewer)
        state.restored.emit()


def opening_steps(state: ViewerState, path: Path) -> Steps[Opened]:
    """Read a study, and find its scan and prior among those open or beside the file."""
    current = state.current and state.current.view.layer
    images = sorted(state.scans, key=lambda image: image is not current)
    views = [view_of(image, viewer=state.viewer) for image in images]
    open_scans = [(view.layer, _shape(view.frames), view.scan) for view in views]
    priors = list(state.priors.values())

    def steps() -> Steps[Opened]:
        yield Step("Opening", 0.0)
        study = load_study(path)
        if any(not 1 <= label <= MAX_LABEL for label, _ in study.records):
            raise InputError(f"{path.name} has a label outside 1 to {MAX_LABEL}.")
        fitting = [
            (layer, fingerprint_of(scan))
            for layer, shape, scan in open_scans
            if shape == study.shape
        ]
        source = next((layer for layer, mark in fitting if mark == study.scan), None)
        if source is None and (found := find_scan(study, path.parent)) is not None:
            source = read(found)
        if source is None:  # without a fingerprint on both sides, the shape is all there is
            source = next((layer for layer, mark in fitting if None in (mark, study.scan)), None)
        if source is None:
            size = " x ".join(map(str, study.shape))
            raise InputError(f"{path.name} belongs to another scan ({size}); open that one first.")
        return Opened(study, source, _prior_for(study, path, priors))

    return steps()


def export_steps(state: ViewerState, kind: str, path: Path) -> Steps[None]:
    """Write the "masks", the "contours", or an "overlay" of the frame in view or of the cine."""
    study, view = study_of(state), state.workspace.view
    scan, outlines = _scan_of(view), study.outlines()
    calibration: dict[str, Any] = {"spacing": study.spacing, "frame_time": study.frame_time}
    if kind == "contours":
        return call("Writing", write_contours, path, outlines, scan, spacing=study.spacing)
    if kind == "overlay":
        return overlay_steps(path, scan, outlines, frame=view.frame, **calibration)
    snapshot = Outlines()
    snapshot.amend(state.workspace.outlines.records)
    masks = _stack(
        lambda frame: draw_labels(snapshot.on_frame(frame), scan.frame_shape), scan.shape
    )
    return call("Writing", write_mask, path, masks, scan, **calibration)


def _shape(frames: LayerFrames) -> tuple[int, ...]:
    return (len(frames), *frames.frame_shape) if frames.frame_axes else frames.frame_shape


def _scan_of(view: View) -> Scan:
    frames = view.frames
    return view.scan or Scan(_stack(frames.__getitem__, _shape(frames)), rgb=view.layer.rgb)


def _stack(frame_at: Callable[[int], Array], shape: tuple[int, ...]) -> Array | Frames:
    return frame_at(0) if len(shape) == 2 else Frames(frame_at, shape[0], frame_at(0))


def _prior_path(study_path: Path, study: Study) -> Path:
    return study_path.with_name(f"prior-{study.prior}{SUFFIX}")


def _prior_for(study: Study, path: Path, at_hand: list[Prior]) -> Prior | None:
    if study.settings.get("built_in_prior"):
        return ventricle_prior()
    for prior in at_hand:
        if prior.fingerprint == study.prior:
            return prior
    if study.prior and study.prior.isalnum() and _prior_path(path, study).exists():
        return load_prior(_prior_path(path, study))
    return None
