"""Hashes of files and text, and the stamps that show cheaply that a file is unchanged."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def digest_of(*paths: Path) -> str:
    """A hash of the files' contents."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def hash_of(text: str) -> str:
    """A hash that is short enough for a file's name."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def stamps_of(paths: Iterable[Path]) -> list[list[int]]:
    """Each file's size, modification time and change time.

    The change time shows that a file was replaced by a copy that kept its own date.
    """
    return [[s.st_size, s.st_mtime_ns, s.st_ctime_ns] for s in map(Path.stat, paths)]
