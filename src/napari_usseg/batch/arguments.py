"""Paths and options that several commands treat alike."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from napari_usseg.base.errors import InputError

LABELS_REASON = "Its name or folder says that it holds labels."


def absolute(path: Path) -> Path:
    """The full path, without following a link: cohorts are often folders of named links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def by_option(command: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Settings as plain JSON, by the name of their option. A prior counts by its contents."""
    values = json.loads(json.dumps(settings))
    values["prior"] = values.pop("prior_digest")
    return {"command": command} | {f"--{name.replace('_', '-')}": v for name, v in values.items()}


def frames_from_end(frames: Iterable[int], count: int) -> list[int]:
    """The frames of a cine of `count`, where negative ones count from its end."""
    return [frame + count * (frame < 0) for frame in frames]


def no_scans_error(inputs: Iterable[Path], skipped: Mapping[Path, str]) -> InputError:
    """The error for inputs without a scan, with the reason for each file that was skipped."""
    reasons = "".join(f"\nSkipped: {file}: {why}" for file, why in skipped.items())
    return InputError(f"There are no scans in {', '.join(map(str, inputs))}.{reasons}")
