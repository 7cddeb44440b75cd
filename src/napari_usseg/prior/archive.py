"""The container of a prior's file: a versioned NumPy archive without pickle."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike, atomic_path
from napari_usseg.base.types import Array

SUFFIX = ".usprior"
VERSION = 2
MAX_BYTES = 256 * 2**20
_VERSION_KEY = "usprior_version"


def write_arrays(path: PathLike, arrays: dict[str, Array]) -> None:
    """Write `arrays` and the format's version."""
    versioned: dict[str, Any] = {_VERSION_KEY: np.array(VERSION), **arrays}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, **versioned)


def read_arrays(path: PathLike) -> tuple[int, dict[str, Array]]:
    """The format's version and the arrays of a prior's file. Checksums catch damage."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no prior file at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES // 2**20} MiB")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
        version = int(arrays.pop(_VERSION_KEY))
    except (
        EOFError,
        KeyError,
        MemoryError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path.name} is damaged or is not a prior ({error}).") from None
    if not 1 <= version <= VERSION:
        raise InputError(
            f"{path.name} has prior format {version}, but this napari-usseg reads up to {VERSION}."
        )
    return version, arrays


def fingerprint_of(arrays: dict[str, Array]) -> str:
    """A short hash of the arrays' contents, in their order."""
    digest = hashlib.sha256()
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:16]
