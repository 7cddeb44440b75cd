"""The scan under an annotation: its frames, and the calibration in use."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, FramesLike, PixelAspect, PointsLike, Shape, Spacing
from napari_usseg.io import names
from napari_usseg.io.fingerprints import pixel_signature, same_pixels, scan_fingerprint
from napari_usseg.io.frames import Frames, still_or_cine
from napari_usseg.io.grouping import are_two_patients, in_one_folder
from napari_usseg.io.personal_names import may_name_two_people
from napari_usseg.io.scan import Scan

CALIBRATION = ("spacing", "aspect", "frame_time")
"""The fields of a `Source` that the user can set."""

_same_pixels = lru_cache(maxsize=4096)(same_pixels)


@dataclass(frozen=True, eq=False)
class Source:
    """A scan as it is worked on. It cannot change, so any thread may use it.

    Attributes
    ----------
    frames : sequence of frames
        Grey or colour. A still has one.
    shape : (rows, cols) or (frames, rows, cols)
    pixels : array
        What the frames are taken from, with its axes in any order.
    name : str
        For messages. It is never saved.
    spacing, frame_time
        The calibration in use: the file's or the user's.
    aspect : (height, width) or None
        The shape of a pixel that is not square, where there is no spacing.
    scan : Scan or None
        What the file declares, such as its panes, if `us.read` opened it.
    path : Path or None
        The file, whichever reader opened it.
    """

    frames: FramesLike
    shape: tuple[int, ...]
    pixels: Any
    name: str = "scan"
    spacing: Spacing | None = None
    frame_time: float | None = None
    aspect: PixelAspect | None = None
    scan: Scan | None = None
    path: Path | None = None

    @classmethod
    def of(cls, scan: "SourceLike", name: str = "scan") -> "Source":
        """From a `Scan` or an array. A last axis of 3 or 4 is colour."""
        if isinstance(scan, Source):
            return scan
        if not isinstance(scan, Scan):
            pixels: Any = scan if hasattr(scan, "shape") else np.asarray(scan)
            scan = Scan(pixels, rgb=len(pixels.shape) > 2 and pixels.shape[-1] in (3, 4))
        if len(scan.shape) not in (2, 3):
            raise InputError(f"A scan is a frame or a stack of frames, not of shape {scan.shape}.")
        return cls(
            scan.pixels if scan.is_cine else np.asanyarray(scan.pixels)[None],
            scan.shape,
            scan.pixels,
            names.stem_of(scan.path) if scan.path else name,
            scan.spacing,
            scan.frame_time,
            scan.aspect,
            scan,
            scan.path,
        )

    @property
    def frame_count(self) -> int:
        """The number of frames; 1 for a still."""
        return self.shape[0] if len(self.shape) == 3 else 1

    @property
    def frame_shape(self) -> Shape:
        """(rows, columns)."""
        return self.shape[-2], self.shape[-1]

    @cached_property
    def signature(self) -> str:
        """What recognises the pixels. The first use reads up to three frames."""
        return pixel_signature(self.frames, self.frame_count)

    def is_same_scan(self, other: "Source") -> bool:
        """Whether both have the same pixels."""
        if self.shape != other.shape:
            return False
        return self.pixels is other.pixels or _same_pixels(self.signature, other.signature)

    def identity_difference(self, other: "Source") -> str | None:
        """ "patients" or "studies", where two DICOM headers, or else the paths, differ in that."""
        if self._shares_identity(other):
            from napari_usseg.io.dicom.identity import identity_difference

            return identity_difference(self._identity, other._identity)
        if self.path and other.path and are_two_patients(self.path, other.path):
            return "patients"
        return None

    def may_be_named_apart(self, other: "Source") -> bool:
        """Whether the files' names may be those of two people, and no header says otherwise."""
        if not (self.path and other.path) or self._shares_identity(other):
            return False
        return may_name_two_people(self.path, other.path)

    def is_filed_apart(self, other: "Source") -> bool:
        """Whether both are files in different folders, and no header says that they belong."""
        if not (self.path and other.path) or in_one_folder(self.path, other.path):
            return False
        return not self._shares_identity(other) or self.identity_difference(other) is not None

    def _shares_identity(self, other: "Source") -> bool:
        return bool(self._identity.keys() & other._identity.keys())

    @cached_property
    def _identity(self) -> dict[str, bytes]:
        files = names.parts_of(self.path) if self.path and self.path.exists() else []
        if not (files and names.is_dicom(files[0])):
            return {}
        from napari_usseg.io.dicom.identity import read_identity

        return read_identity(files[0])

    def fingerprint(self) -> str | None:
        """What recognises the file as it is now, if there is one."""
        return scan_fingerprint(self.path) if self.path and self.path.exists() else None

    @property
    def has_own_spacing(self) -> bool:
        """Whether the spacing in use, or the lack of one, is what the file declares."""
        return self.scan is not None and np.allclose(self.spacing or 0.0, self.scan.spacing or 0.0)

    @property
    def has_own_frame_time(self) -> bool:
        """Whether the frame time in use, or the lack of one, is what the file declares."""
        scan = self.scan
        return scan is not None and np.allclose(self.frame_time or 0.0, scan.frame_time or 0.0)

    def scale_at(self, points: PointsLike = ()) -> Spacing | None:
        """The `spacing` argument for work around these points.

        It is their pane's, unless the user calibrated. Without a spacing it is the pixel aspect.
        """
        scan, spacing = self.scan, self.spacing
        if scan is not None and self.has_own_spacing:
            spacing = scan.spacing_at(points)
        return spacing or self.aspect

    def setting_at(self, points: PointsLike = ()) -> dict[str, Any]:
        """The `spacing` and `valid` arguments for segmenting or tracking around these points."""
        valid = self.scan.valid_at(points) if self.scan else None
        return {"spacing": self.scale_at(points), "valid": valid}

    def as_scan(self) -> Scan:
        """The file's scan, or else one of these frames, as the exports take it."""
        if self.scan is not None:
            return self.scan
        pixels: Array | Frames = still_or_cine(self.frames.__getitem__, self.frame_count)
        if len(self.shape) == 3 and self.frame_count == 1:
            pixels = pixels[None]
        return Scan(pixels, rgb=pixels.ndim > len(self.shape), aspect=self.aspect)


SourceLike: TypeAlias = Source | Scan | Frames | ArrayLike
