"""The pixel data of a volume file: checked when it is opened, and read or written in parts."""

import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io import limits
from napari_usseg.io.frames import Frames

Encoding: TypeAlias = Literal["raw", "deflate", "text", "hex"]
_ByteReader: TypeAlias = Callable[[int, int], bytes | memoryview]

_KEPT_BYTES = 64 << 20  # up to this size the pixels stay in memory
_BOOKMARK_BYTES = 2 << 20  # a bookmark takes 40 kB, and a read decodes from the last one
_SLACK_BYTES = 64 << 20  # allowed beside the pixels, in a stream that holds more than them
_CHUNK_BYTES = 256 << 10
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


@dataclass(frozen=True)
class Storage:
    """Where and how pixel data is stored.

    Attributes
    ----------
    files : tuple of Path
        Each holds an equal share of the pixels.
    encoding : "raw", "deflate", "text" or "hex"
        "deflate" is a gzip or zlib stream.
    offset : int
        Where the encoded data starts in each file.
    skip : int
        The decoded bytes that precede the pixels; -1 if the pixels are the last bytes.
    """

    files: tuple[Path, ...]
    encoding: Encoding
    offset: int = 0
    skip: int = 0


@dataclass(frozen=True)
class _Bookmark:
    """A place in a compressed stream from which decoding can resume."""

    decoded: int
    offset: int
    decoder: Any


def open_pixels(
    path: Path, storage: Storage, dtype: np.dtype, count: int
) -> Callable[[int, int], Array]:
    """Check that the scan at `path` has `count` values. Returns `read(first, number)`."""
    total = count * dtype.itemsize
    for file in storage.files:
        if not file.is_file():
            raise InputError(f"{path.name} keeps its pixels in {file.name}, which is missing.")
    if not storage.files or count % len(storage.files):
        raise InputError(f"{path.name} lists {len(storage.files)} files, which misfits its size.")
    share, keep = total // len(storage.files), total <= _KEPT_BYTES
    parts = [_open_file(path, file, storage, dtype, share, keep) for file in storage.files]

    def read(first: int, number: int) -> Array:
        start, end, pieces = first * dtype.itemsize, (first + number) * dtype.itemsize, []
        while start < end:
            part, within = divmod(start, share)
            length = min(end - start, share - within)
            pieces.append(parts[part](within, length))
            start += length
        return np.frombuffer(pieces[0] if len(pieces) == 1 else b"".join(pieces), dtype, number)

    return read


def frame_bytes(labels: Array | Frames) -> Iterator[bytes]:
    """The little-endian pixels of a still, or of each frame in turn."""
    for frame in labels if labels.ndim == 3 else [labels]:
        yield np.asarray(frame, labels.dtype.newbyteorder("<")).tobytes()


def compressed(pieces: Iterable[bytes], container: Literal["gzip", "zlib"]) -> Iterator[bytes]:
    """One compressed stream of all `pieces`. Masks are long runs, so only runs are sought."""
    bits = zlib.MAX_WBITS | (16 if container == "gzip" else 0)
    encoder = zlib.compressobj(wbits=bits, strategy=zlib.Z_RLE)
    yield from map(encoder.compress, pieces)
    yield encoder.flush()


def _open_file(
    path: Path, file: Path, storage: Storage, dtype: np.dtype, length: int, keep: bool
) -> _ByteReader:
    if storage.encoding == "deflate":
        size, read = _open_compressed(path, file, storage, length, keep)
    else:
        size, read = file.stat().st_size - storage.offset, _from_disk(file, storage.offset)
    skip = storage.skip
    if storage.encoding in ("text", "hex"):
        text, skip = bytes(read(0, size))[max(skip, 0) :].decode().replace(",", " "), 0
        is_hex = storage.encoding == "hex"
        values = bytes.fromhex(text) if is_hex else np.array(text.split(), dtype).tobytes()
        size, read = len(values), _from_memory(values)
    if size < max(skip, 0) + length:
        raise limits.truncated(path)
    first = size - length if skip < 0 else skip
    if keep:
        return _from_memory(read(first, length))
    return lambda start, number: read(first + start, number)


def _from_memory(content: bytes | memoryview) -> _ByteReader:
    return lambda start, length: memoryview(content)[start : start + length]


def _from_disk(file: Path, offset: int) -> _ByteReader:
    def read(start: int, length: int) -> bytes:
        with file.open("rb") as stream:
            stream.seek(offset + start)
            return stream.read(length)

    return read


def _open_compressed(
    path: Path, file: Path, storage: Storage, length: int, keep: bool
) -> tuple[int, _ByteReader]:
    """Decode a stream to its end, where its checksum is. Returns its size and a reader."""
    first = _Bookmark(0, storage.offset, zlib.decompressobj(_GZIP_OR_ZLIB))
    bookmarks, kept, size = [first], [], 0
    # No checksum covers a text header, so data beyond its sizes shows that they are wrong.
    most = max(storage.skip, 0) + length + (_SLACK_BYTES if storage.skip else 0)
    try:
        for piece, offset, decoder in _inflate(file, first):
            size += len(piece)
            if size > most:
                raise InputError(f"{path.name} is damaged: it holds more than its header says.")
            if keep:
                kept.append(piece)
            elif size >= bookmarks[-1].decoded + _BOOKMARK_BYTES and not decoder.eof:
                bookmarks.append(_Bookmark(size, offset, decoder.copy()))
    except EOFError:
        raise limits.truncated(path) from None
    except zlib.error as error:
        raise InputError(
            f"{path.name} is damaged: its compressed pixels fail their checksum or do not decode."
        ) from error

    def read(start: int, number: int) -> memoryview:
        mark = bookmarks[bisect_right(bookmarks, start, key=lambda each: each.decoded) - 1]
        content, start = bytearray(), start - mark.decoded
        for piece, _, _ in _inflate(file, mark):
            content += piece
            if len(content) >= start + number:
                break
        return memoryview(content)[start : start + number]

    return size, _from_memory(b"".join(kept)) if keep else read


def _inflate(file: Path, start: _Bookmark) -> Iterator[tuple[bytes, int, Any]]:
    """Each decoded piece from `start` on, with the offset and the decoder that come after it."""
    decoder, offset = start.decoder.copy(), start.offset
    with file.open("rb") as stream:
        while True:
            stream.seek(offset)
            chunk = stream.read(_CHUNK_BYTES)
            if decoder.eof:
                if not chunk.startswith(b"\x1f\x8b"):  # a gzip file may have several members
                    return
                decoder = zlib.decompressobj(_GZIP_OR_ZLIB)
            piece = decoder.decompress(chunk, _BOOKMARK_BYTES)
            if not (chunk or piece or decoder.eof):
                raise EOFError
            offset += len(chunk) - len(decoder.unused_data or decoder.unconsumed_tail)
            yield piece, offset, decoder
