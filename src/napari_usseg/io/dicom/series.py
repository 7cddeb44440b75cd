"""The order of DICOM files that are the frames of one cine."""

from itertools import pairwise
from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.io import limits
from napari_usseg.io.dicom.header import numbers, read_header

_IDENTITY = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID")


def in_series_order(files: list[Path]) -> list[Path]:
    """The images of one series by Instance Number, or as given if that does not tell them apart.

    Reports and other objects without an image are left out.
    """
    instances: dict[Path, tuple[float, ...]] = {}
    series: dict[tuple[str, ...], Path] = {}
    for file in files:
        with limits.decoding(file):
            header = read_header(file)
            kind = header.get("SOPClassUID")
            if "Rows" in header or not kind or "Image" in kind.name:
                series.setdefault(tuple(str(header.get(key, "")) for key in _IDENTITY), file)
                instances[file] = tuple(numbers(header, "InstanceNumber"))
    if len(series) > 1:
        first, second, *_ = series.values()
        raise InputError(
            f"{first.name} and {second.name} belong to different DICOM series, so they are not "
            f"frames of one cine. Put each of the {len(series)} series in a folder of its own."
        )
    if len(set(instances.values())) < 2:
        return list(instances) or files
    ordered = sorted(instances, key=instances.__getitem__)
    for before, after in pairwise(ordered):
        if not instances[before] or instances[before] == instances[after]:
            fault = f"the Instance Number of {after.name}" if instances[before] else "no number"
            raise InputError(f"{before.name} has {fault}, so the order of the frames is unknown.")
    return ordered
