"""Find the frames that a DICOM file really holds, and decode them one at a time."""

import re
from functools import cached_property
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import pydicom
from PIL import Image, JpegImagePlugin
from pydicom import encaps, uid
from pydicom.dataelem import RawDataElement
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io import limits

_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
# GDCM can end the process on a damaged stream, so it gets only what Pillow cannot decode.
_BY_PILLOW = (uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEG2000Lossless)
# How a frame begins: JPEG or JPEG-LS, JPEG 2000, a JP2 box, an RLE header.
_FRAME_START = re.compile(
    rb"\xff\xd8\xff|\xff\x4f\xff\x51|\0\0\0\x0cjP|[\x01-\x0f]\0\0\0\x40\0\0\0"
)
_ITEM_HEADER = 8  # bytes
# RGB to YBR_PARTIAL (C.7.6.3.1.2)
_TO_PARTIAL = [[0.2568, 0.5041, 0.0979], [-0.1482, -0.2910, 0.4392], [0.4392, -0.3678, -0.0714]]
_PARTIAL_BLACK = (16, 128, 128)


class PixelData:
    """The frames of one file as grey or RGB. `count` may exceed the header's Number of Frames."""

    def __init__(self, path: Path, header: pydicom.FileDataset) -> None:
        if "PixelData" not in header:
            raise InputError(f"{path.name} is truncated, or is a DICOM file without an image.")
        stated = int(header.get("NumberOfFrames") or 1)
        limits.check_size(path.name, stated, header.Rows, header.Columns)
        self._path, self._header = path, header
        self._syntax = header.file_meta.TransferSyntaxUID
        if self._syntax in uid.MPEGTransferSyntaxes:
            raise InputError(f"{path.name} holds MPEG video, which is not read inside DICOM.")
        self._element = cast(RawDataElement, header.get_item("PixelData", keep_deferred=True))
        self._inflated = header.PixelData if self._syntax.is_deflated else None
        self._colours = str(header.PhotometricInterpretation)
        self._palette = _palette(header) if self._colours == "PALETTE COLOR" else None
        self.rgb: bool = self._palette is not None or header.SamplesPerPixel == 3
        self._options = as_pixel_options(
            header,
            photometric_interpretation=self._colours.replace("PARTIAL", "FULL"),
            pixel_keyword="PixelData",
            pixel_vr=self._element.VR,
        )
        if self._syntax.is_encapsulated:
            self._fragments = self._find_fragments()
            self.count = len(self._fragments)
            # A compressed stream has its own layout, whatever Planar Configuration says.
            self._options |= {"number_of_frames": 1, "planar_configuration": 0}
            self._options.pop("extended_offsets", None)
        else:
            self.count = self._options["number_of_frames"] = self._count_native(stated)
        if self.count < stated:
            raise limits.truncated(path)
        limits.check_size(path.name, self.count, header.Rows, header.Columns)

    def frame(self, index: int) -> Array:
        """One frame, in which larger values are brighter."""
        with limits.decoding(self._path):
            frame = self._decode(index)
        frame = frame.astype(frame.dtype.newbyteorder("="), copy=False)
        if self._palette is not None:
            return self._palette.take(frame, axis=0)
        if self._is_partial:
            rgb = (frame - np.array(_PARTIAL_BLACK)) @ np.linalg.inv(_TO_PARTIAL).T
            return np.rint(rgb).clip(0, 255).astype(np.uint8)
        if self._colours == "MONOCHROME1":
            signed = self._header.PixelRepresentation
            return (-1 if signed else 2**self._header.BitsStored - 1) - frame
        return frame

    @property
    def _is_partial(self) -> bool:
        return self._colours.startswith("YBR_PARTIAL")

    def _open(self) -> BinaryIO:
        """The file, at the start of the pixel data."""
        if self._inflated is not None:
            return BytesIO(self._inflated)
        file = self._path.open("rb")
        file.seek(self._element.value_tell)
        return file

    def _count_native(self, stated: int) -> int:
        header, length = self._header, self._element.length
        if self._inflated is None:
            length = min(length, self._path.stat().st_size - self._element.value_tell)
        bits = header.Rows * header.Columns * header.SamplesPerPixel * header.BitsAllocated
        if self._colours.endswith("_422"):
            if length - stated * bits // 8 in (0, 1):  # decompressed, with the tag left as it was
                self._options["photometric_interpretation"] = "YBR_FULL"
            else:
                bits = bits * 2 // 3
        if length < self._element.length - 1:  # the last byte may be padding
            raise limits.truncated(self._path)
        return stated if 0 <= 8 * length - stated * bits < 16 else int(8 * length // bits)

    def _find_fragments(self) -> list[list[int]]:
        """The offsets of each frame's fragments. Offset tables may be empty or too short."""
        with self._open() as file:
            encaps.parse_basic_offsets(file)
            offsets, starts = encaps.parse_fragments(file)[1], []
            for place, offset in enumerate(offsets):
                file.seek(offset + _ITEM_HEADER)
                if place == 0 or _FRAME_START.match(file.read(8)):
                    starts.append(place)
        return [offsets[start:end] for start, end in pairwise([*starts, len(offsets)])]

    def _stream(self, index: int) -> bytes:
        parts = []
        with self._open() as file:
            for offset in self._fragments[index]:
                file.seek(offset)
                parts.append(next(encaps.generate_fragments(file)))
        return b"".join(parts)

    def _decode(self, index: int) -> Array:
        header, syntax = self._header, self._syntax
        if syntax in _LOSSY_JPEG and (header.SamplesPerPixel, header.BitsStored) == (3, 8):
            return self._decode_colour_jpeg(index)
        encapsulated = syntax.is_encapsulated
        source = (
            BytesIO(encaps.encapsulate([self._stream(index)])) if encapsulated else self._open()
        )
        with source:
            return get_decoder(syntax).as_array(
                source,
                index=0 if encapsulated else index,
                raw=self._is_partial,
                decoding_plugin="pillow" if syntax in _BY_PILLOW else "",
                **self._options,
            )[0]

    def _jpeg(self, index: int) -> JpegImagePlugin.JpegImageFile:
        jpeg = JpegImagePlugin.JpegImageFile(BytesIO(self._stream(index)))
        if jpeg.size != (self._header.Columns, self._header.Rows):
            raise InputError(f"{self._path.name} is damaged: frame {index} has another size.")
        return jpeg

    def _decode_colour_jpeg(self, index: int) -> Array:
        jpeg = self._jpeg(index)
        if self._is_partial or self._is_unmarked_rgb:
            return _components(jpeg)
        return np.array(jpeg.convert("RGB"))

    @cached_property
    def _is_unmarked_rgb(self) -> bool:
        """Whether the JPEG holds RGB although a decoder takes it for YCbCr.

        Scanners tag both as RGB. Where the stream does not say, the reading that gives the greyer
        picture is the right one, as echoes and their surround are grey.
        """
        jpeg = self._jpeg(0)
        names = bytes(layer[0] for layer in jpeg.layer)
        subsampled = len({layer[1:3] for layer in jpeg.layer}) > 1
        marked = "jfif" in jpeg.info or "adobe" in jpeg.info or names == b"RGB"
        if self._colours != "RGB" or jpeg.mode != "RGB" or marked or subsampled:
            return False
        as_rgb, as_ycbcr = _components(jpeg), np.array(self._jpeg(0))
        return bool(np.ptp(as_rgb, axis=-1).mean() <= np.ptp(as_ycbcr, axis=-1).mean())


def _components(jpeg: Image.Image) -> Array:
    """A JPEG's three components, with no colour conversion."""
    jpeg.draft("YCbCr", jpeg.size)
    return np.array(jpeg)


def _palette(header: pydicom.Dataset) -> Array:
    """The 8-bit colour of every stored value."""
    values = np.arange(2 ** min(header.BitsAllocated, 16), dtype=np.uint16)
    colours = apply_color_lut(values, header)[:, :3]
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
