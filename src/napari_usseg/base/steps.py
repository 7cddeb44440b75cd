"""Long solvers are generators of short steps, so that a caller can show progress and cancel."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from napari_usseg.base.types import Array

Result = TypeVar("Result")


@dataclass(frozen=True)
class Step:
    """Progress so far: what is being done, how much of it (0 to 1), and a preview if any.

    `contour` is in pixels of the input; `frame` says which frame of a cine it belongs to.
    """

    label: str
    fraction: float
    contour: Array | None = None
    frame: int | None = None


Steps: TypeAlias = Generator[Step, None, Result]


def finish(steps: Steps[Result], on_step: Callable[[Step], object] | None = None) -> Result:
    """Run `steps` to the end and return its result."""
    while True:
        try:
            step = next(steps)
        except StopIteration as stop:
            return stop.value
        if on_step is not None:
            on_step(step)


def relayed(steps: Steps[Result], change: Callable[[Step], Step]) -> Steps[Result]:
    """Run `steps`, passing each step through `change`."""
    with closing(steps):
        while True:
            try:
                step = next(steps)
            except StopIteration as stop:
                return stop.value
            yield change(step)


def portion(steps: Steps[Result], start: float, end: float, label: str = "") -> Steps[Result]:
    """Run `steps` as the part of a longer job that lies between two fractions of it."""

    def within(step: Step) -> Step:
        fraction = start + (end - start) * step.fraction
        return replace(step, label=label or step.label, fraction=fraction)

    return relayed(steps, within)
