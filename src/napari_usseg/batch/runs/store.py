"""A run's output folder, which can be resumed and never loses a user's edit.

A hidden folder holds the settings, a `Manifest` for each case, and a receipt for each summary that
a run wrote. Nothing here depends on what a command computes.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import UNFINISHED, atomic_path
from napari_usseg.batch.runs.checksums import digest_of, hash_of, stamps_of
from napari_usseg.batch.runs.manifest import Json, Manifest, Origin, read_json, write_json

Writer: TypeAlias = Callable[[Path], None]

HIDDEN = ".napari-usseg"
_REMEDY = "Choose another --out, or replace them with --overwrite."


class StoredCase(Protocol):
    """A unit of work, such as a scan or a patient."""

    @property
    def name(self) -> str:
        """Unique within the folder."""

    @property
    def problem(self) -> str | None:
        """Why it cannot be done, if that is known beforehand."""

    def input_files(self) -> list[Path]:
        """The files whose contents its result depends on."""

    def output_names(self) -> list[str]:
        """The path in the folder of each file that it writes under any settings."""

    def parameters(self) -> Json:
        """What else its result depends on, apart from the run's settings."""


@dataclass(frozen=True)
class SavedCase:
    """What an earlier run left of a case.

    `intact` names the files that are as they were when `result` was saved, and `edited` those that
    the command may not have written. A hand correction that the result follows is in both.
    """

    result: Json
    origin: Origin
    digests: dict[str, str]
    intact: set[str]
    edited: set[str]
    up_to_date: bool


@dataclass(frozen=True)
class OutputFolder:
    """The output folder of one run. Workers share it, each writing only its own case's files.

    `settings` holds what is the same for every case, by the name of its option.
    `format_1_recipe` gives the hash under which format 1 knew a case, or for None the settings.
    `extras` names optional outputs, which a later run may add to finished cases. With
    `keeps_edits`, `overwrite` leaves an edited case alone unless its inputs or settings differ.
    """

    path: Path
    settings: Json
    overwrite: bool = False
    format_1_recipe: Callable[[Any], str] | None = None
    extras: tuple[str, ...] = ()
    keeps_edits: bool = False
    release: str = field(default_factory=lambda: version("napari-usseg"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system lifts the lock if this process is killed."""
        from filelock import FileLock, Timeout

        self._hidden.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._hidden / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another --out."
            ) from None
        with lock:
            yield

    def begin(self, cases: Sequence[StoredCase], summaries: Mapping[str, bool]) -> list[StoredCase]:
        """Claim the folder for these settings, and return the cases that need work.

        `summaries` names the files that cover all cases, each with whether a user may edit it.
        Raises `InputError`, with nothing changed, if the run would replace or mix results.
        """
        states = [(case, self._state(case)) for case in cases if not case.problem]
        if not self.overwrite:
            self._check_settings(cases)
            conflicts = [case.name for case, state in states if state == "conflict"]
            conflicts = conflicts or [
                name
                for name, editable in summaries.items()
                if not self._may_replace(name, editable, cases)
            ]
            if conflicts:
                more = f" and {len(conflicts) - 3} more" if len(conflicts) > 3 else ""
                raise InputError(
                    f"{self.path} holds results that were edited, or made from other files, "
                    f"prompts or settings ({', '.join(conflicts[:3])}{more}). {_REMEDY}"
                )
        self._remove_unfinished_files(cases, summaries)
        write_json(self._settings_path, self.settings)
        return [case for case, state in states if state != "done"]

    def check_worker(self) -> None:
        """Refuse to work on a machine that has another release, or cannot see the folder."""
        if (own := version("napari-usseg")) != self.release:
            raise InputError(f"Its worker has napari-usseg {own}; install {self.release} there.")
        if read_json(self._settings_path) != self.settings:
            raise InputError(f"Its worker does not see this run's folder at {self.path}.")

    def origin(self, case: StoredCase) -> Origin:
        """The origin of a result made now. Take it before reading the inputs."""
        inputs, extras = case.input_files(), list(self.extras)
        return Origin(
            self._recipe(case), stamps_of(inputs), digest_of(*inputs), self.release, extras
        )

    def saved(self, case: StoredCase) -> SavedCase | None:
        """What may be reused of a case, if anything."""
        manifest = self._manifest(case)
        return self._saved(manifest, case) if manifest and self._applies(manifest, case) else None

    def save(
        self,
        case: StoredCase,
        origin: Origin,
        result: Json,
        writers: Mapping[str, Writer],
        kept: Mapping[str, str] | None = None,
        corrected: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Write a case's files and manifest. Return a sentence for each file that was set aside.

        `writers` go by the file's path in the folder. The files in `kept` and in `corrected`, the
        user's own, stay in place; both give the digests of `SavedCase`. A run that is killed at
        any point leaves files missing at worst, and those are made again.
        """
        old, files, corrected = self._manifest(case), dict(kept or {}), dict(corrected or {})
        written = old.files if old else {}
        staying, remarks = {*files, *corrected}, []
        # If a corrected file was damaged, the files made from it are all that is left of the edit.
        lost_correction = old and old.corrected and not corrected and not self.overwrite
        with ExitStack() as renames:
            for name, write in writers.items():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                write(partial := renames.enter_context(atomic_path(self.path / name)))
                files[name] = digest_of(partial)
            for name, digest in self._digests(case).items():
                if name in staying or digest == files.get(name):
                    continue
                if digest == written.get(name) and not lost_correction:
                    (self.path / name).unlink()
                else:
                    remarks.append(self._set_aside(name))
            # The original digests stay, so that an undone correction is recognised.
            files |= {name: written[name] for name in corrected if name in written}
            manifest = Manifest(origin, self.release, files, corrected, result)
            manifest.write(self._manifest_path(case))
        return remarks

    def result(self, case: StoredCase) -> Json:
        """The result of a case that is done."""
        if (manifest := self._manifest(case)) is None or manifest.result is None:
            raise InputError(f"The result of {case.name} is missing; run the command again.")
        return manifest.result

    def publish(self, name: str, write: Writer, done: Sequence[StoredCase]) -> list[str]:
        """Write a summary, with a receipt by which a later run knows it. Returns as `save` does."""
        path, remarks = self.path / name, []
        with atomic_path(path) as partial:
            write(partial)
            receipt = {"recipe": self._recipe(None), "cases": [case.name for case in done]}
            write_json(self._receipt_path(partial), receipt)
            if path.exists() and not self._receipt_path(path).exists():
                remarks.append(self._set_aside(name))
        return remarks

    def _state(self, case: StoredCase) -> Literal["to do", "done", "conflict"]:
        manifest = self._manifest(case)
        if manifest and self._applies(manifest, case):
            saved = self._saved(manifest, case)
            return "done" if saved and saved.up_to_date else "to do"
        damaged = manifest is None and self._manifest_path(case).exists()
        return "conflict" if self._existing(case) and not damaged else "to do"

    def _saved(self, manifest: Manifest, case: StoredCase) -> SavedCase | None:
        if manifest.result is None:
            return None
        digests, expected = self._digests(case), manifest.files | manifest.corrected
        edited = {name for name, digest in digests.items() if manifest.files.get(name) != digest}
        intact = {name for name, digest in expected.items() if digests.get(name) == digest}
        is_older = manifest.origin.release != self.release or manifest.saved_by is None
        if self.overwrite and (not self.keeps_edits if edited else is_older):
            return None
        up_to_date = (
            intact == expected.keys()
            and manifest.saved_by == self.release
            and set(manifest.origin.extras).issuperset(self.extras)
        )
        return SavedCase(manifest.result, manifest.origin, digests, intact, edited, up_to_date)

    def _check_settings(self, cases: Sequence[StoredCase]) -> None:
        """Refuse a folder whose results were made with other settings."""
        if not any(self._hidden.glob("[0-9a-f]" * 32 + ".json")):
            return
        if (before := read_json(self._settings_path)) is None:  # format 1 has no such file
            manifests = ((self._manifest(case), case) for case in cases)
            if not any(m and self._is_recipe_of(m.origin.recipe, case) for m, case in manifests):
                raise InputError(f"{self.path} holds results of another run. {_REMEDY}")
        elif before != self.settings:
            changed = [
                key for key in before | self.settings if before.get(key) != self.settings.get(key)
            ]
            raise InputError(
                f"{self.path} holds results that were made with other settings "
                f"({', '.join(changed)}). {_REMEDY}"
            )

    def _may_replace(self, name: str, editable: bool, cases: Sequence[StoredCase]) -> bool:
        """False for a summary that is the user's, or holds results that this run would drop."""
        path = self.path / name
        if not path.exists():
            return True
        if (receipt := read_json(self._receipt_path(path))) is None:
            is_damaged = not editable or _is_cut_short(path)
            return is_damaged and any(self._hidden.glob("*.written"))
        listed = {case.name for case in cases}.issuperset(receipt["cases"])
        return not receipt["cases"] or (listed and self._is_recipe_of(receipt["recipe"], None))

    def _remove_unfinished_files(
        self, cases: Sequence[StoredCase], summaries: Iterable[str]
    ) -> None:
        folders = {(self.path / name).parent for case in cases for name in case.output_names()}
        leftovers = [
            file for folder in {self._hidden, *folders} for file in folder.glob(UNFINISHED)
        ]
        leftovers += [file for name in summaries for file in self.path.glob(UNFINISHED + name)]
        for file in leftovers:
            file.unlink(missing_ok=True)

    def _existing(self, case: StoredCase) -> list[str]:
        return [name for name in case.output_names() if (self.path / name).exists()]

    def _digests(self, case: StoredCase) -> dict[str, str]:
        return {name: digest_of(self.path / name) for name in self._existing(case)}

    def _set_aside(self, name: str) -> str:
        """Move a file that may be the user's to `replaced/`, and return a sentence on that."""
        folders = ("replaced" if number == 1 else f"replaced-{number}" for number in count(1))
        folder = next(folder for folder in folders if not (self.path / folder / name).exists())
        place = self.path / folder / name
        place.parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).rename(place)
        return f"{name} was moved to {folder}/, as it may hold work done by hand."

    def _applies(self, manifest: Manifest, case: StoredCase) -> bool:
        """Whether the saved result was made from the case's present inputs and settings."""
        origin, inputs = manifest.origin, case.input_files()
        return self._is_recipe_of(origin.recipe, case) and (
            origin.stamps == stamps_of(inputs) or origin.digest == digest_of(*inputs)
        )

    def _is_recipe_of(self, recipe: str, case: StoredCase | None) -> bool:
        """Whether this is the hash of the run's settings, with the parameters of `case` if any."""
        return recipe == self._recipe(case) or (
            self.format_1_recipe is not None and recipe == self.format_1_recipe(case)
        )

    def _recipe(self, case: StoredCase | None) -> str:
        return hash_of(json.dumps([self.settings, case and case.parameters()], sort_keys=True))

    @property
    def _hidden(self) -> Path:
        return self.path / HIDDEN

    @property
    def _settings_path(self) -> Path:
        return self._hidden / "settings.json"

    def _receipt_path(self, summary: Path) -> Path:
        return self._hidden / f"{digest_of(summary)}.written"

    def _manifest_path(self, case: StoredCase) -> Path:
        return self._hidden / f"{hash_of(case.name)}.json"

    def _manifest(self, case: StoredCase) -> Manifest | None:
        return Manifest.read(self._manifest_path(case), self.path)


def is_output_folder(path: Path) -> bool:
    """Whether a run has written to this folder."""
    return (path / HIDDEN).is_dir()


def _is_cut_short(table: Path) -> bool:
    """Whether a CSV file stops partway through a line, as no editor saves one."""
    lines = table.read_bytes().rstrip(b"\0").split(b"\n")
    return len(lines) == 1 or (bool(lines[-1]) and lines[-1].count(b",") < lines[0].count(b","))
