"""The options of `analyse`, checked and turned into patients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.batch.case_table import CaseTable
from napari_usseg.batch.cases import absolute
from napari_usseg.batch.cohort import CaseReport, run_cases
from napari_usseg.batch.patient_tables import SUMMARIES, publish_patients, write_plan
from napari_usseg.batch.patients import (
    AnalysisSettings,
    Patient,
    check_frame_rate,
    find_patients,
    scan_names,
    with_table,
)
from napari_usseg.batch.priors import open_prior, prior_digest, prior_source
from napari_usseg.batch.scheduling import Workers
from napari_usseg.batch.store import OutputFolder
from napari_usseg.batch.summary import RunSummary


@dataclass(frozen=True)
class AnalysisRequest:
    """One call of `analyse`. `cli` describes the fields."""

    inputs: list[Path]
    out: Path
    one_patient: bool = False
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

    def run(self, note: Callable[[str], object]) -> RunSummary:
        """Do the work, passing remarks on the inputs to `note`."""
        out = absolute(self.out)
        patients, skipped = find_patients(self.inputs, out, self.one_patient)
        if self.prompts is not None:
            scans = [each.root / name for each in patients for name in scan_names(each)]
            table = CaseTable(self.prompts, scans)
            patients = [with_table(patient, table) for patient in patients]
            for remark in table.unmatched_notes():
                note(remark)
        used = {absolute(Path(file)) for file in (self.prompts, self.prior) if file}
        for file, reason in skipped.items():
            if patients[0].root / file not in used:
                note(f"Skipped: {file}: {reason}")
        if sum(each.paths == each.files for each in patients) > 1:
            note("Loose files count as different patients. For one patient's, add --one-patient.")
        settings = self._settings(patients)
        folder = settings.folder(out, self.overwrite, self.save_labels)
        workers = Workers(self.workers, self.scheduler, self.wait)
        with folder.locked():
            reports = run_cases(partial(_analyse, settings), patients, folder, SUMMARIES, workers)
            write_plan(folder, settings, patients, reports)
            return publish_patients(patients, reports, folder, note)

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


def _analyse(settings: AnalysisSettings, patient: Patient, folder: OutputFolder) -> CaseReport:
    # Imported in the worker, so that the command's own process starts quickly.
    from napari_usseg.batch.analysing import update_patient

    return update_patient(patient, settings, folder)
