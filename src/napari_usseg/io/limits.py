"""The limits of what is read, and the errors for files that are damaged."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_usseg.base.errors import InputError

MAX_FRAME_PIXELS = 8192 * 8192
MAX_FRAMES = 50_000
MAX_VOLUME_BYTES = 4 << 30
MOST_CHANNELS = 4
"""More channels than this are the frames of a stack that was saved without its axes."""
FEW_VALUES = 16
"""A picture with no more values holds class numbers, whatever colours it is shown in."""


def check_size(name: str, frames: int, rows: int, cols: int) -> None:
    """Refuse what the header of the file `name` claims, if it is empty or past a limit."""
    if min(frames, rows, cols) < 1:
        raise InputError(f"{name} holds no pixels.")
    if rows * cols > MAX_FRAME_PIXELS:
        raise InputError(
            f"{name} claims frames of {rows} x {cols} pixels; "
            f"the limit is {MAX_FRAME_PIXELS:,} pixels a frame."
        )
    if frames > MAX_FRAMES:
        raise InputError(f"{name} claims {frames:,} frames; the limit is {MAX_FRAMES:,}.")


def truncated(path: Path) -> InputError:
    """The error for a file that ends before its pixels do."""
    return InputError(f"{path.name} is truncated: it ends before its last pixel.")


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # decoders raise every kind of error on damaged input
        reason = (str(error).strip() or type(error).__name__).splitlines()[-1].strip(" .")
        raise InputError(f"{path.name} cannot be read; it may be damaged ({reason}).") from error
