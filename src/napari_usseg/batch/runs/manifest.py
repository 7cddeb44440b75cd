"""The file that records one case: what its result was made from, its outputs, and the result."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TypeAlias

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import write_bytes
from napari_usseg.batch.runs.checksums import digest_of, hash_of, stamps_of

Json: TypeAlias = dict[str, Any]

FORMAT_1_RELEASE = "0.1.0"
_FORMAT = 2


@dataclass
class Origin:
    """What a result was made from.

    Attributes
    ----------
    recipe : str
        The hash of the run's settings and the case's parameters.
    stamps, digest
        `stamps_of` and `digest_of` the input files.
    release : str
        The release that computed the outlines.
    extras : list of str
        The optional outputs that were asked for.
    """

    recipe: str
    stamps: list[list[int]]
    digest: str
    release: str
    extras: list[str]


@dataclass(frozen=True)
class Manifest:
    """A case as a run saved it.

    Attributes
    ----------
    origin : Origin
    saved_by : str or None
        The release that wrote the manifest; None in format 1.
    files : dict
        The digest of each output as the command wrote it, by its path in the output folder.
    corrected : dict
        The same for the files that the user changed, and that the result follows.
    result : dict or None
        None where a run of format 1 stopped before it had written the files.
    """

    origin: Origin
    saved_by: str | None
    files: dict[str, str]
    corrected: dict[str, str]
    result: Json | None

    @classmethod
    def read(cls, path: Path, folder: Path) -> "Manifest | None":
        """A manifest of the output `folder`, or None if it is missing or damaged."""
        if (content := read_json(path)) is None:
            return None
        if content.get("version") == 1:
            content |= _from_format_1(content["files"], folder)
        elif content.pop("checksum", None) != hash_of(json.dumps(content)):
            return None
        elif content["version"] != _FORMAT:
            raise InputError(f"{folder} was written by a newer napari-usseg; update this one.")
        content.setdefault("extras", [])
        origin = Origin(*(content[each.name] for each in fields(Origin)))
        return cls(origin, *(content[each.name] for each in fields(cls)[1:]))

    def write(self, path: Path) -> None:
        """Save it in the current format, with a checksum."""
        content = {"version": _FORMAT, **vars(self)}
        content |= asdict(content.pop("origin"))
        write_json(path, {**content, "checksum": hash_of(json.dumps(content))})


def read_json(path: Path) -> Json | None:
    """The object in a JSON file, or None if it is missing or damaged."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def write_json(path: Path, content: Json) -> None:
    """Replace a JSON file in one step."""
    write_bytes(path, json.dumps(content).encode())


def _from_format_1(stamps: dict[str, list[int]], folder: Path) -> Json:
    """The fields that format 1 lacks. It knew each output by its size and modification time.

    A file of the same size and another date may have been copied or edited. It counts as a
    correction, so it is both reused and protected.
    """
    files, corrected = dict.fromkeys(stamps, ""), dict[str, str]()
    for name, (size, date) in stamps.items():
        if (path := folder / name).exists():
            size_now, date_now, _ = stamps_of([path])[0]
            if size_now == size:
                (files if date_now == date else corrected)[name] = digest_of(path)
    return {"release": FORMAT_1_RELEASE, "saved_by": None, "files": files, "corrected": corrected}
