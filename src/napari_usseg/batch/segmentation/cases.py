"""A run's settings, its cases, and the result of one case."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from napari_usseg.batch.arguments import by_option
from napari_usseg.batch.tables.prompts import CasePrompt
from napari_usseg.io import names

CORRECTED = "corrected"
"""The `method` of a row that follows a mask corrected by hand."""


@dataclass(frozen=True)
class RunSettings:
    """What is the same for every case of a run."""

    command: str
    prior: str | None = None
    """A prior's file, or the name of a bundled one."""
    prior_digest: str | None = None
    method: str = "auto"
    mm_per_pixel: float | None = None
    label: int | None = None
    """The value to take from label files."""
    mask_format: str = "auto"
    structure: str = "auto"
    prompt: str = "auto"
    frame: int = 0
    phases: tuple[int, int] | None = None

    def by_option(self) -> dict[str, Any]:
        """The settings as the output folder records them."""
        values = asdict(self)
        return by_option(values.pop("command"), values)


@dataclass(frozen=True)
class Case:
    """One scan and what to do with it.

    `file` is its path as the table shows it, and `name` that of its outputs. `labels` is the file
    that starts a track or is the reference. A case with a `problem` is only listed.
    """

    file: str
    name: str
    path: Path
    prompts: tuple[CasePrompt, ...] = ()
    labels: Path | None = None
    problem: str | None = None

    @property
    def outlines_name(self) -> str:
        """The path of its outlines in the output folder."""
        return f"outlines/{self.name}.csv"

    def mask_name(self, mask_format: str, is_cine: bool) -> str:
        """The path of its mask in the output folder."""
        is_picture = names.suffix_of(self.path) in names.PICTURE_SUFFIXES and not is_cine
        if mask_format == "auto" and is_picture:
            return f"masks/{self.name}.png"
        return f"masks/{self.name}{'.tif' if mask_format == 'tiff' else '.nii.gz'}"

    def output_names(self) -> list[str]:
        """Its outlines, and its mask in every format."""
        masks = [f"masks/{self.name}{suffix}" for suffix in (".png", ".tif", ".nii.gz")]
        return [*masks, self.outlines_name]

    def input_files(self) -> list[Path]:
        """The files of the scan and of its labels."""
        scans = filter(None, (self.path, self.labels))
        return [part for scan in scans for part in names.parts_of(scan) if part.exists()]

    def parameters(self) -> dict[str, Any]:
        """What its result depends on besides those files and the settings."""
        return {"file": self.file, "prompts": list(map(asdict, self.prompts))}


@dataclass(frozen=True)
class CaseResult:
    """What a case gave: rows of the table, and a card for the sheet."""

    rows: list[dict[str, Any]]
    pictures: list[tuple[str, str]]
    """Captions and base64 JPEGs."""
    confidence: float | None
