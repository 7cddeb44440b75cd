"""The row in which a prior is chosen."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_usseg.annotation.priors import BUNDLED, bundled_name
from napari_usseg.annotation.warm_up_tasks import warmed
from napari_usseg.plugin.runner import single_step
from napari_usseg.plugin.widgets.controls import Chooser
from napari_usseg.plugin.widgets.panel import Panel, text_label
from napari_usseg.prior.archive import SUFFIX
from napari_usseg.prior.file import load_prior
from napari_usseg.prior.model import Prior

PRIOR_FILES = {SUFFIX: "Prior"}
FROM_FILE = "From a file…"


class PriorChooser(Chooser):
    """None, the bundled priors, those trained or loaded in this viewer, or a file.

    It adds itself to the panel's form, with the chosen prior's terms of use under it. `on_chosen`
    is called once that prior is loaded.
    """

    def __init__(self, panel: Panel, on_chosen: Callable[[], object] = lambda: None) -> None:
        self._panel, self._state, self._on_chosen = panel, panel.state, on_chosen
        super().__init__(self._names)
        self._loader = panel.add_runner()
        self.activated.connect(self._on_activated)
        panel.connections.add(self._state.priors_changed, self._follow)
        panel.connections.add(self._loader.ended, self._follow)
        tooltip = "What is known of the structure. One trained with images gives the best outlines."
        panel.add("Prior", self, tooltip)
        self.terms = panel.add(
            "", text_label(), "The terms that the prior's training data imposes."
        )
        self.terms.setStyleSheet("font-size: 8pt;")
        self._follow()

    def load(self, path: Path) -> None:
        """Read a prior's file, and choose it."""
        self._load(path.name, lambda: load_prior(path))

    def show_prior(self, prior: Prior | None) -> None:
        """Show a prior as the chosen one, with its terms."""
        own = (
            n for n, each in self._state.priors.items() if prior and each.learned is prior.learned
        )
        self.show_value(next(own, bundled_name(prior)))
        self.terms.setText(prior.terms if prior else "")
        self.terms.setVisible(bool(self.terms.text()))

    def _names(self) -> list[tuple[str, Any]]:
        names = dict.fromkeys([*BUNDLED, *self._state.priors, FROM_FILE])
        return [("None", None), *((name, name) for name in names)]

    def _follow(self) -> None:
        self.refresh()
        self.show_prior(self._state.choices.prior)

    def _on_activated(self) -> None:
        name = self.value
        self._loader.cancel()
        if name == FROM_FILE:
            self._follow()
            if path := self._panel.ask_path("Open a prior", PRIOR_FILES):
                self.load(path)
        elif name in BUNDLED and name not in self._state.priors:
            self._load(name, BUNDLED[name])
        else:
            self._use(name, self._state.priors.get(name))

    def _load(self, name: str, make: Callable[[], Prior]) -> None:
        steps = single_step("Loading the prior", lambda: warmed(make()))
        self._loader.start(steps, lambda prior: self._use(name, prior))

    def _use(self, name: str, prior: Prior | None) -> None:
        self._state.choose_prior(name, prior)
        with self._panel.reporting():
            self._on_chosen()
