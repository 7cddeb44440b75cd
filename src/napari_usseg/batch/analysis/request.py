"""The options of `analyse`, checked and turned into patients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.batch.analysis.finding import find_patients, scan_names, with_table
from napari_usseg.batch.analysis.patients import AnalysisSettings, Patient, check_frame_rate
from napari_usseg.batch.analysis.plan import write_plan
from napari_usseg.batch.analysis.summary import SUMMARIES, publish_patients
from napari_usseg.batch.arguments import absolute
from napari_usseg.batch.priors import open_prior, prior_digest, prior_source
from napari_usseg.batch.runs.cohort import CaseReport, RunSummary, run_cases
from napari_usseg.batch.runs.scheduling import Workers
from napari_usseg.batch.runs.store import OutputFolder
from napari_usseg.batch.tables.case_table import CaseTable


@dataclass(frozen=True)
class AnalysisRequest:
    """One call of `analyse`. `cli` describes the fields."""

    inputs: list[Path]
    out: Path
    one_patient: bool = False
    trust_folders: bool = False
    phases: tuple[int, int] | None = None
    prior: str = "heart"
    mm_per_pixel: float | None = None
    frame_rate: float | None = None
    click: tuple[float, float] | None = None
    baseline: tuple[float, float] | None = None
    release: float | None = None
    prompts: Path | None = None
    save_labels: bool = False
    workers: int | None = None
    scheduler: str | None = None
    wait: float = Workers.wait
    overwrite: bool = False

    def run(self, remark: Callable[[str], object]) -> RunSummary:
        """Do the work, passing remarks on the inputs to `remark`."""
        out = absolute(self.out)
        patients, skipped = find_patients(self.inputs, out, self.one_patient, self.trust_folders)
        if self.prompts is not None:
            scans = [each.root / name for each in patients for name in scan_names(each)]
            table = CaseTable(self.prompts, scans)
            patients = [with_table(patient, table) for patient in patients]
            for line in table.unmatched_notes():
                remark(line)
        used = {absolute(Path(file)) for file in (self.prompts, self.prior) if file}
        for file, reason in skipped.items():
            if patients[0].root / file not in used:
                remark(f"Skipped: {file}: {reason}")
        if sum(each.paths == each.files for each in patients) > 1:
            remark("Loose files count as different patients. For one patient's, add --one-patient.")
        settings = self._settings(patients)
        folder = settings.folder(out, self.overwrite, self.save_labels)
        workers = Workers(self.workers, self.scheduler, self.wait)
        work = partial(_update_patient, settings)
        with folder.locked():
            reports = run_cases(work, patients, folder, SUMMARIES, workers, "patient")
            write_plan(folder, settings, patients, reports)
            return publish_patients(patients, reports, folder, remark)

    def _settings(self, patients: list[Patient]) -> AnalysisSettings:
        check_spacing(self.mm_per_pixel)
        check_frame_rate(self.frame_rate)
        clicks = any(each.click for patient in patients for each in patient.options.values())
        if self.click and self.phases:
            raise InputError("--phases is for hearts, and --click for vessels; give one of them.")
        if self.baseline is not None or self.release is not None:
            from napari_usseg.measure.dilation import Protocol

            Protocol.checked(self.baseline, self.release)
            if not (self.click or clicks):
                raise InputError("--baseline is for vessels: add --click, or clicks in --prompts.")
        source = prior_source(self.prior)
        own = open_prior(source) if source and source != "heart" else None
        if own and not (own.has_appearance and own.has_base_plane):
            raise InputError(
                f"--prior {self.prior} is no model of a ventricle that was trained with images. "
                "Leave it out for the bundled one; for other structures, use the track command."
            )
        return AnalysisSettings(
            source,
            prior_digest(source),
            self.mm_per_pixel,
            self.frame_rate,
            self.phases,
            self.click,
            self.baseline,
            self.release,
        )


def _update_patient(
    settings: AnalysisSettings, patient: Patient, folder: OutputFolder
) -> CaseReport:
    # Imported in the worker, since the command's own process needs none of it.
    from napari_usseg.batch.analysis.work import update_patient

    return update_patient(patient, settings, folder)
