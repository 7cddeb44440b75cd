"""Writes that either complete or leave the old file as it was."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import PathLike

UNFINISHED = "." + "[0-9a-f]" * 8 + "-*"
"""The glob of the files that `atomic_path` leaves behind if its process is killed."""


class WriteError(InputError, OSError):
    """A write that the system refused, as on a full disk. `errno` holds its reason."""


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Give a hidden path with the same extension, and move it onto `path` on success.

    The code that fills it must raise when a write falls short, as Python's own files do. Native
    encoders that open the file themselves may not: encode in memory, and use `write_bytes`.
    """
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target.name}: the folder {target.parent} does not exist.")
    partial = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())  # network drives report a full disk only now
        with suppress(OSError):  # there is no old file, or its drive has no permissions
            shutil.copymode(target, partial)
        partial.replace(target)
    except WriteError:
        raise
    except OSError as error:
        failure = WriteError(f"Cannot write {target.name}: {error.strerror or error}.")
        failure.errno = error.errno
        raise failure from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: PathLike, content: bytes) -> None:
    """Replace the file at `path` with `content`, or raise `WriteError` and leave it as it was."""
    with atomic_path(path) as partial:
        partial.write_bytes(content)
