"""Leads the user through the frames to check: each ED and ES, and the doubtful ones."""

from collections.abc import Iterable
from functools import partial

from napari_usseg.annotation.results import Results
from napari_usseg.plugin.widgets.panel import Panel

_GO_THERE, _IS_RIGHT = "Go there", "It is right"


class PhaseNavigator:
    """The `buttons`, by their keys, are for the panel to place."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state = panel, panel.state
        self._results: Results | None = None
        self.buttons = {
            ",": panel.button("◀", "The previous ED or ES. Key: comma.", partial(self._phase, -1)),
            ".": panel.button("▶", "The next ED or ES. Key: full stop.", partial(self._phase, 1)),
            "N": panel.button("Doubt", "The next doubtful frame. Key: N.", self._doubtful),
        }
        panel.connections.add(self._state.moved, self._on_moved)

    def show(self, results: Results | None) -> None:
        """Follow these results."""
        self.buttons["N"].setEnabled(bool(results and results.doubtful))
        if results is not self._results:
            self._results = results
            self._ask_for_other_phase()

    def _ask_for_other_phase(self) -> None:
        """Once ED or ES alone is corrected, the EF may be worse until the other is."""
        panel, unchecked = self._panel, self._results.unchecked if self._results else {}
        if not unchecked:
            if _GO_THERE in panel.answers or _IS_RIGHT in panel.answers:
                panel.say("")
            return
        workspace = self._state.workspace
        reading, now = workspace.annotation, workspace.view.frame
        frame = min(unchecked, key=lambda at: abs(at - now))
        if frame == now:
            accept = partial(reading.set_keyframe, True, reading.main_label, frame)
            panel.ask(f"Correct {unchecked[frame]} too, or accept it.", {_IS_RIGHT: accept})
        else:
            panel.ask(
                f"The model tends to err alike at both phases. Check {unchecked[frame]} too.",
                {_GO_THERE: partial(workspace.go_to, frame)},
            )

    def _on_moved(self) -> None:
        if (current := self._state.current) is None or self._results is None:
            return
        if current.view.frame in self._results.unchecked or _IS_RIGHT in self._panel.answers:
            self._ask_for_other_phase()

    def _phase(self, direction: int) -> None:
        phases = self._state.workspace.annotation.results().phases
        self._step((frame for pair in phases for frame in pair), direction)

    def _doubtful(self) -> None:
        self._step(self._state.workspace.annotation.results().doubtful, 1)

    def _step(self, frames: Iterable[int], direction: int) -> None:
        """Go to the nearest of the frames in this direction, round the end of the cine."""
        workspace = self._state.workspace
        now, count = workspace.view.frame, workspace.annotation.source.frame_count
        nearest = min(frames, key=lambda at: (direction * (at - now) - 1) % count, default=now)
        workspace.go_to(nearest)
