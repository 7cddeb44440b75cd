"""The options of `segment`, `track` and `evaluate`, checked and turned into cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.batch.cases import (
    BUILT_IN_PRIOR,
    Case,
    Settings,
    absolute,
    find_scans,
    name_cases,
    open_prior,
    with_marks,
)
from napari_usseg.batch.cohort import Outcome, run_cohort
from napari_usseg.batch.prompt_table import CaseTable
from napari_usseg.batch.store import Store, prior_digest
from napari_usseg.io.pairing import Partners, label_files_near, labels_in
from napari_usseg.prior.archive import read_arrays


@dataclass(frozen=True)
class CohortRequest:
    """One call of a cohort command. `cli` describes the fields."""

    command: str
    inputs: list[Path]
    out: Path
    prompts: Path | None = None
    prompt: str = "auto"
    labels: Path | None = None
    label: int | None = None
    prior: str | None = None
    method: str = "auto"
    mm_per_pixel: float | None = None
    frame: int = 0
    mask_format: str = "auto"
    structure: str = "auto"
    workers: int | None = None
    scheduler: str | None = None
    overwrite: bool = False

    def run(self, note: Callable[[str], object]) -> Outcome:
        """Do the work, passing remarks on the inputs to `note`."""
        cases = self._cases(note)
        store = Store(absolute(self.out), self._settings(), self.overwrite)
        store.check_apart(cases)
        return run_cohort(cases, store, self.workers, self.scheduler)

    def _settings(self) -> Settings:
        check_spacing(self.mm_per_pixel)
        source = self.prior
        if source is not None and source != BUILT_IN_PRIOR:
            source = str(absolute(Path(source)))
            read_arrays(source)  # refuses a damaged file without the second that loading takes
        if self.prompts is None and self.prompt not in ("auto", "none"):
            raise InputError(f"--prompt {self.prompt} needs --prompts, the CSV that holds them.")
        prompted = self.prompts is not None and self.prompt != "none"
        from_labels = self.command == "evaluate" or self.labels is not None
        if not (prompted or from_labels or (source and open_prior(source).has_appearance)):
            ways = "--prompts, --labels" if self.command == "track" else "--prompts"
            raise InputError(f"Give {ways} or a --prior that was trained with images.")
        return Settings(
            self.command,
            source,
            prior_digest(source),
            str(self.method),
            self.mm_per_pixel,
            self.label,
            str(self.mask_format),
            str(self.structure),
        )

    def _cases(self, note: Callable[[str], object]) -> list[Case]:
        elsewhere = [absolute(folder) for folder in (self.out, self.labels) if folder]
        scans = find_scans(self.inputs, elsewhere, cines=self.command == "track")
        table = None if self.prompts is None else CaseTable(self.prompts, scans)
        if table and not table.has_prompts and self.prompt != "none":
            raise InputError(
                f"{table.name} has no prompts in columns such as click_row, box_top or apex_row. "
                "Rename them, or pass --prompt none to take only its scales and frames."
            )
        if table and table.unmatched:
            note(
                f"{len(table.unmatched)} rows of {table.name} name none of the inputs "
                f"(the first is {table.unmatched[0]})."
            )
        cases = name_cases(scans, self.inputs)
        if self.command == "evaluate" or self.labels is not None:
            cases = self._with_labels(cases)
        return [with_marks(case, table, str(self.prompt), self.frame) for case in cases]

    def _with_labels(self, cases: list[Case]) -> list[Case]:
        if self.labels is None:
            given = map(absolute, self.inputs)
            folders = sorted({path if path.is_dir() else path.parent for path in given})
            files = {file for folder in folders for file in label_files_near(folder)}
            files = {file for file in files if not file.is_relative_to(absolute(self.out))}
            if not files:
                raise InputError("No label files lie with these scans; give --labels.")
        else:
            files = set(labels_in(absolute(self.labels)))
        labels, rivals = Partners(sorted(files)), Partners(case.path for case in cases)

        def labelled(case: Case) -> Case:
            try:
                found = labels.only_for(case.path, rivals)
            except InputError as error:
                return replace(case, problem=str(error))
            return replace(case, labels=found, problem=None if found else "It has no label file.")

        return list(map(labelled, cases))
