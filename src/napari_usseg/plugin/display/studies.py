"""Open a study file in a viewer."""

from pathlib import Path

from napari.layers import Image

from napari_usseg.annotation.exam import Exam, OpenedStudy, opening_steps
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.source import Source
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps
from napari_usseg.plugin.display.viewer_state import ViewerState
from napari_usseg.plugin.display.workspace import Workspace
from napari_usseg.plugin.layers.view import view_of
from napari_usseg.plugin.reader import image_layer_data


class StudyOpener:
    """Opens one file. Any thread may run `steps`; `show` then puts their result in the viewer.

    If `confirmed`, a study that does not identify its scan opens on the current image.
    """

    def __init__(self, state: ViewerState, path: Path, confirmed: bool = False) -> None:
        self._state, self._path = state, path
        current = state.workspace.view.layer if state.scans else None
        images = sorted(state.scans, key=lambda image: image is not current)
        self._images = {view_of(image, viewer=state.viewer).source: image for image in images}
        priors = list(state.priors.values())
        self.steps: Steps[OpenedStudy] = opening_steps(path, list(self._images), priors, confirmed)

    def show(self, opened: OpenedStudy) -> list[str]:
        """Show the first reading of each scan, and return a sentence for each part not found.

        Undo brings back any outlines that this replaces.
        """
        state, workspaces = self._state, []

        def annotation_for(source: Source) -> Annotation:
            workspaces.append(self._workspace_for(source))
            return workspaces[-1].annotation

        exam = Exam.restored(opened, annotation_for)
        for workspace in workspaces:
            workspace.exam.remove(workspace.annotation)
            workspace.exam = exam
        first = workspaces[0]
        index = next(index for index, source in enumerate(opened.sources) if source)
        study = opened.file.readings[index]
        state.show_scan(first.view.layer)
        first.annotation.resume(study, opened.priors[index])
        state.choose_prior(state.choices.prior_name, state.choices.prior)
        first.view.at(first.annotation.frame).show_in(state.viewer)
        for workspace in workspaces:
            workspace.annotation.frame = workspace.view.frame
        state.restored.emit()
        missing = []
        if study.prior and state.choices.prior is None:
            missing.append("Its prior is not beside it; choose that again.")
        if exam.unopened:
            missing.append(f"The scans of {len(exam.unopened)} of its readings were not found.")
        return missing

    def _workspace_for(self, source: Source) -> Workspace:
        state, image = self._state, self._images.get(source)
        if image is None:
            data, options, _ = image_layer_data(source.as_scan(), source.name)
            image = state.viewer.add_layer(Image(data, **options))
            state.viewer.dims.order = tuple(range(state.viewer.dims.ndim))
        shown = image in state.scans and view_of(image, viewer=state.viewer).source
        if not shown or shown.shape != source.shape:
            raise InputError("The study's image was closed or turned while the study was read.")
        return state.show_scan(image)
