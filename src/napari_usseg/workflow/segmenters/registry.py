"""The interface of a segmenter, and the list of them that the API, command and widgets offer.

To add one, write a `Segmenter` in a module beside this one and list it in `SEGMENTERS`. Entries
name their code in place of importing it, so that the command's `--help` loads no Numba.
"""

from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from napari_usseg.base.steps import Steps
    from napari_usseg.workflow.result import EngineResult
    from napari_usseg.workflow.task import Task


class Segmenter(Protocol):
    """Outlines one structure on one frame."""

    def __call__(self, task: Task, options: Any = None) -> Steps[EngineResult]:
        """Yield previews and return the outline. `options` is None for the default settings.

        The caller enforces the task's hand edits on the outline and estimates its confidence.
        """


@dataclass(frozen=True)
class Method:
    """A segmenter as users choose it: its name in a menu, a sentence of help, and its code."""

    title: str
    summary: str
    function: str

    @property
    def segmenter(self) -> Segmenter:
        """The function that runs it."""
        return resolve_name(f"{__package__}.{self.function}")


SEGMENTERS = {
    "snake": Method(
        "Multiscale snake",
        "the active contour of Mignotte & Meunier",
        "snake:snake_steps",
    ),
    "variational": Method(
        "Variational",
        "the region method of Tenbrinck et al., with a shape prior if one is given",
        "variational:variational_steps",
    ),
    "appearance": Method(
        "Learned appearance",
        "the networks of a prior that was trained with images",
        "appearance:appearance_steps",
    ),
}
"""Each method by the name that `method=`, `--method` and `Segmentation.method` use."""

METHODS = ("auto", *SEGMENTERS)
METHODS_HELP = "auto chooses by the prior; " + "; ".join(
    f"{name} is {method.summary}" for name, method in SEGMENTERS.items()
)
