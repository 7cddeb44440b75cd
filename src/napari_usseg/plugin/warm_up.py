"""Gets ready what a widget is about to use.

Any other kernel is compiled by the worker thread that first calls it.
"""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from numba.core import event

from napari_usseg.annotation import warm_up_tasks
from napari_usseg.base.steps import Step, Steps
from napari_usseg.plugin.napari_internals import compile_shape_kernels
from napari_usseg.plugin.runner import Runner

WarmUpTask: TypeAlias = Callable[[], None]
"""A function of `warm_up_tasks`."""


class WarmUp(Runner):
    """Runs each task that it is asked for once, in the background."""

    def __init__(self) -> None:
        super().__init__()
        self._known: set[WarmUpTask] = set()
        self._waiting: list[WarmUpTask] = []
        self.ended.connect(self._start_waiting)

    def prepare(self, tasks: Iterable[WarmUpTask]) -> None:
        """Run these tasks after those that were asked for before."""
        self._waiting += [task for task in tasks if task not in self._known]
        self._known.update(self._waiting)
        self._start_waiting()

    def _start_waiting(self) -> None:
        if self._waiting and not self.busy:
            tasks, self._waiting = self._waiting, []
            self.start(warm_up_steps(tasks), lambda _: None)


def warm_up_steps(tasks: Sequence[WarmUpTask]) -> Steps[None]:
    """Run the tasks in order.

    Numba compiles one kernel at a time. So if the first task's are not in its cache, as after an
    install, a second process compiles those of the others meanwhile.
    """
    first, *others = tasks
    yield Step("Compiling", 0.0)
    with event.install_listener("numba:compile", helper := _SecondProcess(others)):
        first()
    helper.wait()
    for done, task in enumerate([*others, compile_shape_kernels], 1):
        yield Step("Compiling", done / (len(tasks) + 1))
        task()


class _SecondProcess(event.Listener):
    """Starts on its tasks when Numba begins to compile. Only time is lost if it fails."""

    def __init__(self, tasks: Sequence[WarmUpTask]) -> None:
        self._names = [task.__name__ for task in tasks]
        self._thread = threading.Thread(target=self._run)

    def on_start(self, _: event.Event) -> None:
        if self._names and self._thread.ident is None:
            self._thread.start()

    def on_end(self, _: event.Event) -> None:
        pass

    def wait(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        command = [sys.executable, "-P", "-m", warm_up_tasks.__name__, *self._names]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
