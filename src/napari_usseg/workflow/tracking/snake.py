"""Follow an outline as Mignotte & Meunier do: each frame's snake starts from the last one's."""

from functools import partial

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import finish
from napari_usseg.base.types import Array
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.workflow.segmenters.snake import snake_steps
from napari_usseg.workflow.segmenters.symmetry import symmetrically
from napari_usseg.workflow.task import Task
from napari_usseg.workflow.tracking.correspondence import by_length
from napari_usseg.workflow.tracking.reference import LOST_BELOW, KeyframeReference, confidence_of
from napari_usseg.workflow.tracking.wall import Wall


class SnakeTracker:
    """The snake projects its start to the coarsest of `options.levels`, and solves from there."""

    def __init__(
        self,
        frame: Frame,
        structure: Outline,
        index: int,
        prior: Prior | None,
        options: SnakeOptions,
    ) -> None:
        self._outline = outline = structure.paths[index].copy()
        self._prior = prior if structure.is_polygon else None
        self._snake = partial(snake_steps, options=options)
        self._wall = Wall(frame, outline)
        self._reference = KeyframeReference(self._wall, frame, outline)

    def advance(self, frame: Frame) -> tuple[Array, float]:
        """The outline in the next frame, and the confidence in it."""
        prompt = Prompt("contour", self._outline)
        placement = None if self._prior is None else self._prior.place(frame, prompt)
        task = Task(frame, prompt, prior=self._prior, placement=placement)
        try:
            contour = finish(symmetrically(self._snake, task)).contour
        except InputError:  # a frame without echoes
            return self._outline, 0.0
        outline = by_length(self._outline, contour, frame.aspect)
        confidence = confidence_of(self._reference.find(frame, outline).score)
        if confidence >= LOST_BELOW:
            self._outline = outline
        return outline, confidence
