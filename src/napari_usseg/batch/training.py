"""The `train` command."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Result, Step, Steps, finish
from napari_usseg.batch.prompt_table import CaseTable, spacing_in
from napari_usseg.io.labelled import TrainingSet, training_set_steps
from napari_usseg.prior.model import Prior
from napari_usseg.prior.training import train_steps


def train_from_folder(
    folder: Path,
    out: Path,
    labels: Path | None,
    label: int | None,
    cases: Path | None,
    mm_per_pixel: float | None,
    folds: int,
    overwrite: bool,
) -> tuple[str, list[str]]:
    """Train and save a prior. Return its report, and a sentence for each file left out."""
    if out.is_dir():
        raise InputError(f"{out} is a folder; --out is the .usprior file to write.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --overwrite.")
    fallback = check_spacing(mm_per_pixel)
    found = _with_progress(training_set_steps(folder, labels, label=label))
    if cases is not None:
        _describe(found, CaseTable(cases, sorted(set(found.files))))
    spacings = [spacing or fallback for spacing in found.spacings]
    out.parent.mkdir(parents=True, exist_ok=True)

    def save(prior: Prior) -> None:
        prior.save(out)
        if folds:
            tqdm.write(f"{out} is ready to use. Ctrl+C now stops only its cross-validation.")

    options: dict[str, Any] = {"names": found.names, "groups": found.groups, "folds": folds}
    steps = train_steps(found.masks, found.images, spacings, on_trained=save, **options)
    prior = _with_progress(steps)
    return "" if prior.report is None else prior.report.summary(), found.problems


def _describe(found: TrainingSet, table: CaseTable) -> None:
    """Take each entry's patient and scale from the table, where it has them."""
    for index, file in enumerate(found.files):
        for row in table.rows(file):
            found.groups[index] = row.text("group") or row.text("patient") or found.groups[index]
            found.spacings[index] = spacing_in(row) or found.spacings[index]


def _with_progress(steps: Steps[Result]) -> Result:
    with tqdm(total=1.0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", miniters=0) as bar:

        def show(step: Step) -> None:
            bar.set_description(step.label, refresh=False)
            bar.update(min(step.fraction, 1.0) - bar.n)

        result = finish(steps, show)
        show(Step("Done", 1.0))
    return result
