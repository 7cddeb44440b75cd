"""Open a study file in a viewer."""

from pathlib import Path
from typing import TypeVar

from napari_usseg.annotation.autosave import read_ahead_steps
from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.opening import FoundScans, OpenedStudy, opening_steps
from napari_usseg.annotation.source import Source
from napari_usseg.base.steps import Steps
from napari_usseg.plugin.display.viewer_state import ViewerState

Opened = TypeVar("Opened", FoundScans, OpenedStudy)


def study_steps(state: ViewerState, path: Path, confirmed: bool = False) -> Steps[OpenedStudy]:
    """Read a study, whose scans are open or beside it. Any thread may run the steps.

    If `confirmed`, a study that does not identify its scan opens on the current one.
    """
    current = [state.workspace.annotation] if state.scans else []
    layered = [state.workspace_of(image).annotation for image in state.scans]
    sources = dict.fromkeys(each.source for each in (*current, *layered, *state.exam.scans))
    return with_earlier_work(
        opening_steps(path, list(sources), [*state.priors.values()], confirmed)
    )


def with_earlier_work(opening: Steps[Opened]) -> Steps[Opened]:
    """Steps that open scans, followed by those that read what was autosaved for them."""
    opened = yield from opening
    yield from read_ahead_steps(filter(None, dict.fromkeys(opened.sources)))
    return opened


def show_study(state: ViewerState, opened: OpenedStudy) -> list[str]:
    """Make the study the current exam, and return a sentence for each part that was not found.

    Undo brings back any outlines that this replaces.
    """
    workspaces = [w for w in state.workspaces if w.view.layer in state.viewer.layers]

    def annotation_for(source: Source) -> Annotation:
        open_on = next((w for w in workspaces if w.annotation.source is source), None)
        if open_on is None:
            return Annotation(source)
        for reading in open_on.exam.readings_of(source):
            open_on.exam.remove(reading)
        return open_on.annotation

    exam = Exam.restored(opened, annotation_for)
    index = next(index for index, source in enumerate(opened.sources) if source)
    study, first = opened.file.readings[index], exam.scans[0]
    workspace = state.show_reading(first, exam)
    first.resume(study, opened.priors[index])
    state.choose_prior(state.choices.prior_name, state.choices.prior)
    workspace.view.at(first.frame).show_in(state.viewer)
    for each in state.workspaces:
        each.annotation.frame = each.view.frame
    state.restored.emit()
    missing = []
    if study.prior and state.choices.prior is None:
        missing.append("Its prior is not beside it; choose that again.")
    if exam.unopened:
        missing.append(f"The scans of {len(exam.unopened)} of its readings were not found.")
    return missing
