"""Read a DICOM header and its values."""

import warnings
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid

from napari_usseg.base.types import Array


def read_header(path: Path) -> pydicom.FileDataset:
    """The data set, with its pixels left on disk and with a transfer syntax."""
    with warnings.catch_warnings(action="ignore"):  # the caller reports a missing end
        header = pydicom.dcmread(path, defer_size="16 KB", force=True)
    if not header.file_meta.get("TransferSyntaxUID"):  # old archives hold the data set alone
        implicit, little_endian = header.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return header


def numbers(item: pydicom.Dataset, keyword: str) -> Array:
    """An element's values; none if it is missing or malformed."""
    try:
        value = item.get(keyword)
        return np.array(() if value is None else value, dtype=float, ndmin=1)
    except ValueError:
        return np.empty(0)
