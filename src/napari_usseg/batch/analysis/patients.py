"""The settings of `analyse`, and its patients."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Spacing
from napari_usseg.batch.arguments import absolute, by_option
from napari_usseg.batch.runs.store import OutputFolder
from napari_usseg.io import names

LABELS = "labels"
"""The extra output of `--save-labels`."""


@dataclass(frozen=True)
class AnalysisSettings:
    """What is the same for every patient of a run."""

    prior: str | None
    prior_digest: str | None
    mm_per_pixel: float | None
    frame_rate: float | None
    phases: tuple[int, int] | None
    click: tuple[float, float] | None
    baseline: tuple[float, float] | None
    release: float | None

    def folder(self, path: Path, overwrite: bool = False, labels: bool = False) -> OutputFolder:
        """The output folder of a run with these settings."""
        settings, extras = by_option("analyse", asdict(self)), (LABELS,) if labels else ()
        return OutputFolder(path, settings, overwrite, extras=extras, keeps_edits=True)


@dataclass(frozen=True)
class ScanOptions:
    """What a row of the prompts table says of one scan. A `click` makes it a vessel."""

    click: tuple[float, ...] | None = None
    frame: int | None = None
    spacing: float | Spacing | None = None
    frame_rate: float | None = None
    phases: tuple[int, int] | None = None
    height_cm: float | None = None
    weight_kg: float | None = None


@dataclass(frozen=True)
class Patient:
    """One exam to analyse. One with a `problem` is only listed.

    Attributes
    ----------
    name : str
        Of its row and its outputs.
    root : Path
        The folder under which `paths`, `files` and `options` name things.
    paths : tuple of str
        What is opened: its folder, or its loose files.
    files : tuple of str
        Every scan file among them.
    options : dict
        The `ScanOptions` of the files that the prompts table names.
    is_trusted : bool
        Whether the user has said that its scans are one patient's, whatever their names.
    """

    name: str
    root: Path
    paths: tuple[str, ...]
    files: tuple[str, ...]
    options: dict[str, ScanOptions] = field(default_factory=dict)
    problem: str | None = None
    is_trusted: bool = False

    @classmethod
    def from_json(cls, content: dict[str, Any], root: Path) -> "Patient":
        """The inverse of `to_json`."""
        options = {file: ScanOptions(**each) for file, each in content["options"].items()}
        paths, files = tuple(content["paths"]), tuple(content["files"])
        return replace(cls(root=root, **content), paths=paths, files=files, options=options)

    def to_json(self) -> dict[str, Any]:
        """All but the root."""
        return {name: value for name, value in asdict(self).items() if name != "root"}

    @property
    def exam_name(self) -> str:
        """The path of its exam in the output folder."""
        return f"exams/{self.name}.usstudy"

    @property
    def report_name(self) -> str:
        """The path of its report in the output folder."""
        return f"reports/{self.name}.html"

    def holds(self, path: Path) -> bool:
        """Whether a file is among its `paths`, or lies under them."""
        return any(absolute(path).is_relative_to(self.root / own) for own in self.paths)

    def shown(self, path: Path | None) -> str:
        """A file's path as the tables give it; "" if it does not lie under the root."""
        if path is None or not absolute(path).is_relative_to(self.root):
            return ""
        return absolute(path).relative_to(self.root).as_posix()

    def labels_name(self, scan: str) -> str:
        """The path in the output folder of the label image of a file, or of a folder of frames."""
        stems = Counter(_stem(file).casefold() for file in self.files)
        stem = _stem(scan) if stems[_stem(scan).casefold()] < 2 else scan
        return f"labels/{self.name if scan == '.' else stem}.nii.gz"

    def output_names(self) -> list[str]:
        """Its exam and report, and the label image of each file or folder that may be a cine."""
        pictures = (file for file in self.files if file.lower().endswith(names.PICTURE_SUFFIXES))
        folders = {Path(file).parent.as_posix() for file in pictures} if self._is_folder else set()
        scans = [file for file in self.files if not file.lower().endswith(names.PICTURE_SUFFIXES)]
        return [
            self.exam_name,
            self.report_name,
            *map(self.labels_name, [*scans, *sorted(folders)]),
        ]

    def input_files(self) -> list[Path]:
        """The files of its scans."""
        parts = (part for file in self.files for part in names.parts_of(self.root / file))
        return [part for part in parts if part.exists()]

    def parameters(self) -> dict[str, Any]:
        """What its result depends on besides those files and the settings."""
        trust = {"is_trusted": True} if self.is_trusted else {}
        return {"files": self.files, "options": self.to_json()["options"], **trust}

    @property
    def _is_folder(self) -> bool:
        return self.paths != self.files


def check_frame_rate(rate: float | None) -> None:
    """Refuse frames per second that no scanner records."""
    if rate is not None:
        check_number(rate, 0.1, 10_000, "frame rate, in frames per second,")


def _stem(file: str) -> str:
    return file[: len(file) - len(names.suffix_of(Path(file)))]
