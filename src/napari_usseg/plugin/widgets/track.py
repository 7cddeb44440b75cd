"""Follow the outline through the cine."""

from itertools import groupby

from napari.components import ViewerModel

from napari_usseg.annotation.records import Key
from napari_usseg.plugin.display.managed_layers import Connections, Debouncer
from napari_usseg.plugin.widgets.controls import Chooser, row_of
from napari_usseg.plugin.widgets.import_layer import LayerImporter
from napari_usseg.plugin.widgets.panel import Panel, note
from napari_usseg.plugin.widgets.priors import PriorChooser
from napari_usseg.workflow.tracking import Tracked

_METHODS = {"Speckle motion": "auto", "Multiscale snake": "multiscale", "Naive snake": "naive"}
_MOST_RANGES = 8


class TrackWidget(Panel):
    """Tracks from the keyframes: the frames that the user outlined or corrected."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.image = self.add_image()
        self.structure = self.add_structure()
        self.importer = LayerImporter(self, every_frame=False)
        self.prior = PriorChooser(self)
        hint = "Speckle motion is the most accurate. The two snakes are the paper's strategies."
        self.method = self.add("Method", Chooser(_METHODS.items), hint)
        hint = "Fill every other frame, forward and backward. Keyframes stay as they are."
        self.run_button = self.add("", self.button("Track", hint, self.run))
        self.keyframes = self.add("Keyframes", note(), "The frames you outlined or corrected.")
        self.lost = self.add("Lost", note(), "The frames on which the wall was lost.")
        self.next_lost = self.button("Next lost", "Go to the next lost frame.", self._go_to_lost)
        hint = "Make this frame a keyframe as it is, or let tracking replace it again."
        self.toggle = self.button("Keyframe on/off", hint, self._toggle)
        self.add("", row_of(self.next_lost, self.toggle))
        self._during, self._listing = Connections(), Debouncer(self._list, 100)
        self.connections.add(self.state.changed, self._listing.ask)
        self.connections.add(self.runner.ended, self._during.close)
        self.connections.on_close(self._listing.drop, self._during.close)
        self._list()

    def run(self) -> None:
        """Track the chosen structure."""
        annotation = self.state.workspace.annotation
        job = annotation.tracking_job(method=self.method.value)
        self._during.close()
        self._during.add(annotation.interrupted, self._on_interrupted)
        self.say("Tracking…")

        def finished(tracked: Tracked) -> None:
            job.apply(tracked)
            self._list()
            if lost := sum(map(bool, tracked.lost)):
                self.warn(f"The wall was lost on {lost} frames. Correct one, and track again.")
            else:
                self.say(f"Tracked {len(tracked.contours)} frames.")

        self.runner.start(job.steps, finished, job.apply_steps)

    def _frames(self, quality: str) -> list[int]:
        workspace = self.state.current
        records = workspace.annotation.of_structure(workspace.key.label) if workspace else {}
        return [frame for frame, record in records.items() if getattr(record, quality)]

    def _list(self) -> None:
        lost = self._frames("lost")
        self.keyframes.setText(_ranges(self._frames("keyframe")))
        self.lost.setText(_ranges(lost))
        self.next_lost.setEnabled(bool(lost))

    def _go_to_lost(self) -> None:
        view = self.state.workspace.view
        frame = min(self._frames("lost"), key=lambda f: (f <= view.frame, f), default=view.frame)
        view.at(frame).show_in(self.viewer)

    def _toggle(self) -> None:
        workspace = self.state.workspace
        workspace.annotation.set_keyframe(not workspace.record.keyframe)

    def _on_interrupted(self, keys: list[Key] | None) -> None:
        """An undo stops tracking. An edit of one record does not."""
        if keys is None:
            self.cancel()


def _ranges(frames: list[int]) -> str:
    """Sorted frames as text, such as "0, 4-7"."""
    runs = [[f for _, f in run] for _, run in groupby(enumerate(frames), lambda at: at[1] - at[0])]
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(parts[:_MOST_RANGES] + ["…"] * (len(parts) > _MOST_RANGES)) or "none"
