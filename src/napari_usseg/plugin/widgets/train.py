"""Train a prior from layers, folders and corrected outlines."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QCheckBox, QFileDialog, QLineEdit, QListWidget, QPlainTextEdit

from napari_usseg.annotation.source import Source
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Steps
from napari_usseg.base.types import Array
from napari_usseg.io.training_sets import TrainingSet, training_set_steps
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.display.viewer_state import ExamplesKey
from napari_usseg.plugin.functions.shapes import sheet_layers, sheet_steps
from napari_usseg.plugin.functions.training import (
    LabelsToLearn,
    keyframe_examples,
    layer_examples,
    training_steps,
    values_of,
)
from napari_usseg.plugin.layers.overlapping import scan_under
from napari_usseg.plugin.layers.view import view_of
from napari_usseg.plugin.runner import single_step
from napari_usseg.plugin.widgets.controls import labels_chooser, row_of, scan_chooser
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.priors import PRIOR_FILES, PriorChooser
from napari_usseg.prior.labels import check_structures
from napari_usseg.prior.model import Prior

TRAINED = "Trained here"
_FOLDS = 3
_STARTED_AGAIN = "The chosen prior came from these examples, so training began where it had begun."
_SEEN = "There is no Dice: the chosen prior has learned some of these patients already."
_UNKNOWN_START = "The Dice holds only if the starting prior was not trained on these patients."

_Sources = dict[ExamplesKey, Steps[TrainingSet]]


class TrainWidget(Panel):
    """Gathers examples, which stay when their layers are closed, and trains on all of them."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.sets = self.state.examples
        self._trainer = self.add_runner()
        self._paired: tuple[Layer | None, Layer | None] = None, None
        hint = "A Labels or Shapes layer. Every painted frame and every closed shape counts."
        self.labels = self.add("Labels", labels_chooser(self.state, self.connections), hint)
        hint = "The scan under them. With it, the prior also learns how the border looks."
        self.image = self.add("Image", scan_chooser(self.state, self.connections, "None"), hint)
        self._pairing = Debouncer(self._pair)
        self.labels.currentIndexChanged.connect(self._pairing.ask)
        self.connections.on_close(self._pairing.drop)
        self._pair()
        hint = "One label, or several to learn jointly: 1, 2, 3 or with names, cavity=1, wall=2."
        self.label = self.add("Learn", QLineEdit("1"), hint)
        hint = "Each frame, and each scan of an exam, is another patient. Tick it before adding."
        self.separate = self.add("", QCheckBox("Frames are different patients"), hint)
        hint = (
            "Go on from the prior chosen below, and inherit its terms. Else from the general model."
        )
        self.continues = self.add("", QCheckBox("Start from the chosen prior"), hint)
        self.add_layer_button = self.button("Layer", "Add the layer chosen above.", self.add_layer)
        hint = "Add image and label pairs, a CAMUS download, or masks alone."
        folder = self.button("Folder…", hint, self._ask_folder)
        hint = "Add the outlines that you made or corrected, on every open scan."
        self.add_outlines_button = self.button("My outlines", hint, self.add_outlines)
        self.add("Add", row_of(self.add_layer_button, folder, self.add_outlines_button))
        self.listing = self.add("", QListWidget(), "The examples to train on.")
        self.listing.setMaximumHeight(70)
        hint = "Train on the list, or on the chosen layer if the list is empty."
        self.run_button = self.button("Train", hint, self.run)
        self.remove = self.button("Remove", "Take the selected line off the list.", self._remove)
        self.add("", row_of(self.run_button, self.remove))
        report = QPlainTextEdit()
        report.setReadOnly(True)
        report.setMaximumHeight(120)
        report.setPlaceholderText("The training report appears here.")
        self.report = self.add("", report, "Expected accuracy, and the labels that were left out.")
        self.prior = PriorChooser(self)
        hint = "Add the training shapes, their reconstructions and the main modes as layers."
        self.shapes_button = self.button("Show shapes", hint, self.show_shapes)
        save = self.button("Save…", "Write the prior to one file, without pixels.", self._ask_save)
        self.add("", row_of(self.shapes_button, save))
        self._list()

    @property
    def wanted(self) -> LabelsToLearn:
        """The label or the structures that the user typed."""
        parts = self.label.text().strip(", ").split(",")
        entries = [re.fullmatch(r"\s*(?:(.*?)\s*[=:])?\s*0*([1-9]\d{0,4})\s*", p) for p in parts]
        named = {each[1] or f"label {each[2]}": int(each[2]) for each in entries if each}
        if len(named) < len(parts):
            raise InputError("Name each label once, as in 1, 2, 3 or cavity=1, wall=2.")
        return int(parts[0]) if self.label.text().strip().isdecimal() else check_structures(named)

    def add_layer(self) -> None:
        """Add the chosen layer's examples, in place of any that it gave before."""
        self._add(self._layer_source())

    def add_folder(self, folder: Path) -> None:
        """Add a folder's examples. Label 1 also stands for white in black-and-white masks."""
        wanted = self.wanted
        if isinstance(wanted, int):
            steps = training_set_steps(folder, label=None if wanted == 1 else wanted)
        else:
            steps = training_set_steps(folder, structures=wanted)
        self._add({ExamplesKey(str(folder)): steps})

    def add_outlines(self) -> None:
        """Add every keyframe of every open scan."""
        sources, wanted, separate = {}, self.wanted, self.separate.isChecked()
        for reading in self.state.open_readings:
            if any(map(reading.keyframes, values_of(wanted))):
                key = ExamplesKey(f"{reading.source.name} outlines", reading.source.signature)
                patient = self._patient_of(reading.source)
                sources[key] = keyframe_examples(reading, wanted, separate, patient)
        if not sources:
            raise InputError(f"No open scan has your outline of label {self.label.text()} yet.")
        self._add(sources)

    def run(self) -> None:
        """Train on every example. The prior is put to use before it is cross-validated."""
        if not self.sets:
            self._add(self._layer_source(), then_train=True)
            return
        examples, lineage = dict(self.sets), self.state.lineage
        sets = list(examples.values())
        chosen = self._chosen_prior() if self.continues.isChecked() else None
        start = lineage.start_for(chosen, examples)
        is_seen = lineage.has_seen(start, examples)
        notes = [_STARTED_AGAIN] * (start is not chosen) + [_SEEN] * is_seen
        if start and start not in lineage and not is_seen:
            notes.append(_UNKNOWN_START)
        ready: list[Prior] = []

        def use(_: object = None) -> None:
            if ready:
                lineage.add(prior := ready.pop(), start, examples)
                self.state.choose_prior(TRAINED, prior)
                self._report(sets, prior, notes)
                self.say("The new prior is in use. Cancel stops only its cross-validation.")

        def validated(prior: Prior) -> None:
            use()
            self._report(sets, prior, notes)
            self.say("The new prior is ready. Save it to keep it.")

        structures = None if isinstance(self.wanted, int) else self.wanted
        folds = 0 if is_seen else _FOLDS
        steps = training_steps(
            sets, structures=structures, start=start, folds=folds, on_trained=ready.append
        )
        self._trainer.start(steps, validated, use)
        self.say("Training…")

    def show_shapes(self) -> None:
        """Add the chosen prior's shapes as layers beside the image."""
        prior = self._chosen_prior()
        own = self.sets.values() if prior is self.state.priors.get(TRAINED) else ()
        steps = sheet_steps(prior, [mask == prior.value for each in own for mask in each.masks])
        self._start(steps, self._show_sheets)

    def save(self, path: Path) -> None:
        """Write the chosen prior."""
        self.write(single_step("Writing", self._chosen_prior().save, path), path)

    def _on_image_closed(self) -> None:
        """Examples are copies, so reading them carries on."""

    def _start(self, steps: Steps[Any], on_result: Callable[[Any], object]) -> None:
        if self.runner.busy:
            raise InputError("Wait for the work under way, or cancel it.")
        self.runner.start(steps, on_result)

    def _pair(self) -> None:
        """Choose the scan of the chosen labels, so that they are never paired with another scan."""
        self._pairing.drop()
        labels = self.labels.value
        pair = labels, labels and scan_under(labels, self.viewer.layers, self.state.scans)
        if pair != self._paired:
            self._paired = pair
            self.image.show_value(pair[1])

    def _patient_of(self, source: Source) -> str | None:
        """A name that the files of one exam share. Arrays may be anyone's, so they have none."""
        exams = (self.state.exam, *(each.exam for each in self.state.workspaces))
        exam = next((each for each in exams if source.path and each.readings_of(source)), None)
        paths = (each.source.path for each in exam.readings) if exam else ()
        return min((str(path) for path in paths if path), default=None)

    def _layer_source(self) -> _Sources:
        self._pair()
        layer, image = self.labels.value, self.image.value
        patient = image and self._patient_of(view_of(image).source)
        steps = layer_examples(layer, image, self.wanted, self.separate.isChecked(), patient)
        return {ExamplesKey(layer.name, str(layer.unique_id)): steps}

    def _add(self, sources: _Sources, then_train: bool = False) -> None:
        def steps() -> Steps[dict[ExamplesKey, TrainingSet]]:
            found = {}
            for key, source in sources.items():
                found[key] = yield from source
                if not found[key].masks:
                    raise InputError(f"No frame of {key.name} holds that label.")
            return found

        def added(found: dict[ExamplesKey, TrainingSet]) -> None:
            self.sets.update(found)
            self._list()
            self.say(f"Added {sum(len(each.masks) for each in found.values())} labels.")
            if then_train:
                self.run()

        self._start(steps(), added)

    def _report(self, sets: list[TrainingSet], prior: Prior, notes: list[str]) -> None:
        lines = [prior.report.summary(), *notes] if prior.report else [*notes]
        if not prior.has_appearance:
            lines.append("Only the shape was learned, since not every label came with its image.")
        self.report.setPlainText("\n".join(lines + [line for s in sets for line in s.problems]))

    def _show_sheets(self, sheets: dict[str, Array]) -> None:
        self.show_layers(sheet_layers(sheets, self.state.current and self.state.current.view.layer))

    def _chosen_prior(self) -> Prior:
        if self.state.choices.prior is None:
            raise InputError("Train or choose a prior first.")
        return self.state.choices.prior

    def _list(self) -> None:
        self.listing.clear()
        for key, each in self.sets.items():
            images = "" if each.images is None else " with images"
            self.listing.addItem(f"{len(each.masks)}{images}: {key.name}")

    def _remove(self) -> None:
        if self.sets:
            del self.sets[list(self.sets)[self.listing.currentRow()]]
            self._list()

    def _ask_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Choose a folder of labels"):
            self.add_folder(Path(folder))

    def _ask_save(self) -> None:
        self._chosen_prior()
        if path := self.ask_path("Save the prior", PRIOR_FILES, "prior"):
            self.save(path)
