"""The prior that an option names: a file, or one that comes with the package."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import napari_usseg as us
from napari_usseg.base.errors import InputError
from napari_usseg.batch.arguments import absolute
from napari_usseg.batch.runs.checksums import digest_of
from napari_usseg.prior import archive

if TYPE_CHECKING:
    from napari_usseg.prior.model import Prior

BUNDLED = ("heart", "general", "ventricle")


def prior_source(option: str | None) -> str | None:
    """The name of a bundled prior, or the full path of a file that is known to be whole."""
    if option is None or option in BUNDLED:
        return option
    if not (path := absolute(Path(option))).exists():
        raise InputError(f"{option} does not exist, and is none of {', '.join(BUNDLED)}.")
    archive.read_arrays(path)  # refuses a damaged file before Numba is imported
    return str(path)


def prior_digest(source: str | None) -> str | None:
    """A hash of the prior's file. The ventricle prior has no file, and goes by its name."""
    if source is None or source == "ventricle":
        return source
    bundled = Path(archive.__file__).with_name("models") / f"{source}{archive.SUFFIX}"
    return digest_of(bundled if source in BUNDLED else Path(source))


def open_prior(source: str) -> "Prior":
    """The prior of a `prior_source`."""
    return getattr(us, f"{source}_prior")() if source in BUNDLED else us.load_prior(source)


@lru_cache(maxsize=1)
def cached_prior(source: str | None, digest: str | None) -> "Prior | None":
    """The run's prior, loaded once in each process."""
    if prior_digest(source) != digest:
        raise InputError("The prior has changed since the run began.")
    return None if source is None else open_prior(source)
