"""The options of `segment`, `track` and `evaluate`, checked and turned into cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.batch.arguments import absolute
from napari_usseg.batch.priors import cached_prior, prior_digest, prior_source
from napari_usseg.batch.runs.cohort import CaseReport, RunSummary, run_cases
from napari_usseg.batch.runs.scheduling import Workers
from napari_usseg.batch.runs.store import OutputFolder
from napari_usseg.batch.segmentation.cases import Case, RunSettings
from napari_usseg.batch.segmentation.finding import (
    find_scans,
    name_cases,
    shown_paths,
    with_prompts,
)
from napari_usseg.batch.segmentation.format_1 import format_1_recipe
from napari_usseg.batch.segmentation.summary import SUMMARIES, publish
from napari_usseg.batch.tables.case_table import CaseTable
from napari_usseg.batch.tables.prompts import has_prompts
from napari_usseg.io.pairing import Partners, in_other_folders, label_files_near, labels_in


@dataclass(frozen=True)
class SegmentationRequest:
    """One call of one of these commands. `cli` describes the fields."""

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
    phases: tuple[int, int] | None = None
    mask_format: str = "auto"
    structure: str = "auto"
    workers: int | None = None
    scheduler: str | None = None
    wait: float = Workers.wait
    overwrite: bool = False

    def run(self, remark: Callable[[str], object]) -> RunSummary:
        """Do the work, passing remarks on the inputs to `remark`."""
        cases, skipped = self._cases(remark)
        settings = self._settings()
        self._check_masks_are_not_inputs(cases)
        for file, reason in skipped.items():
            remark(f"Skipped: {file}: {reason}")
        recipe = partial(format_1_recipe, settings)
        folder = OutputFolder(absolute(self.out), settings.by_option(), self.overwrite, recipe)
        workers = Workers(self.workers, self.scheduler, self.wait)
        work, prior = (
            partial(_update_case, settings),
            cached_prior(settings.prior, settings.prior_digest),
        )
        with folder.locked():
            reports = run_cases(work, cases, folder, SUMMARIES, workers, "file")
            return publish(cases, reports, skipped, folder, prior.terms if prior else "")

    def _check_masks_are_not_inputs(self, cases: list[Case]) -> None:
        masks = (self.out / "masks").resolve()
        for path in filter(None, (path for case in cases for path in (case.path, case.labels))):
            if path.resolve().is_relative_to(masks):
                raise InputError(f"The results would replace {path}; choose another --out.")

    def _settings(self) -> RunSettings:
        check_spacing(self.mm_per_pixel)
        source = prior_source(self.prior)
        prior = cached_prior(source, digest := prior_digest(source))
        if self.prompts is None and self.prompt not in ("auto", "none"):
            raise InputError(f"--prompt {self.prompt} needs --prompts, the table that holds them.")
        prompted = self.prompts is not None and self.prompt != "none"
        from_labels = self.command == "evaluate" or self.labels is not None
        if not (prompted or from_labels or (prior and not prior.needs_prompt)):
            ways = "--prompts, --labels" if self.command == "track" else "--prompts"
            raise InputError(
                f"Give {ways} or a --prior of your structure that was trained with images."
            )
        return RunSettings(
            self.command,
            source,
            digest,
            str(self.method),
            self.mm_per_pixel,
            self.label,
            str(self.mask_format),
            str(self.structure),
            str(self.prompt),
            self.frame,
            self.phases,
        )

    def _cases(self, remark: Callable[[str], object]) -> tuple[list[Case], dict[str, str]]:
        """The cases, and the reason for each file among the inputs that is not used."""
        elsewhere = [absolute(folder) for folder in (self.out, self.labels) if folder]
        scans, skipped = find_scans(self.inputs, elsewhere, cines=self.command == "track")
        table = None if self.prompts is None else CaseTable(self.prompts, scans)
        if table and not has_prompts(table) and self.prompt != "none":
            raise InputError(
                f"{table.name} has no prompts in columns such as click_row, box_top or apex_row. "
                "Rename them, or pass --prompt none to take only its scales and frames."
            )
        for line in table.unmatched_notes() if table else ():
            remark(line)
        shown = shown_paths([*scans, *skipped], self.inputs)
        cases = name_cases(scans, shown[: len(scans)])
        if self.command == "evaluate" or self.labels is not None:
            cases = self._with_labels(cases)
        used = {case.labels for case in cases}
        used |= {absolute(Path(file)) for file in (self.prompts, self.prior) if file}
        reasons = {
            path.as_posix(): reason
            for (file, reason), path in zip(skipped.items(), shown[len(scans) :], strict=True)
            if file not in used
        }
        return [with_prompts(case, table, str(self.prompt), self.frame) for case in cases], reasons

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
            if found and in_other_folders(case.path, found, self.labels and absolute(self.labels)):
                problem = f"It has no label file; {found} is for a scan in another folder."
                return replace(case, problem=problem)
            return replace(case, labels=found, problem=None if found else "It has no label file.")

        return list(map(labelled, cases))


def _update_case(settings: RunSettings, case: Case, folder: OutputFolder) -> CaseReport:
    # Imported in the worker, since the command's own process needs none of it.
    from napari_usseg.batch.segmentation.work import update_case

    return update_case(case, settings, folder)
