"""Writes that either complete or leave the old file as it was."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from napari_usseg.base.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Give a hidden path with the same extension, and move it onto `path` on success."""
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target.name}: the folder {target.parent} does not exist.")
    partial = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
