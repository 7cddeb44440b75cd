"""AVI and MP4, through PyAV, with exact seeking."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io import limits
from napari_usseg.io.calibration import pixel_aspect
from napari_usseg.io.frames import still_or_cine
from napari_usseg.io.scan import Scan

_KEPT_FRAMES = 32  # so that stepping backwards does not decode from a keyframe every time


def read_video(path: Path) -> Scan:
    """Open a movie. Its packets are counted now, and decoded on demand."""
    video = _Video(path)
    (a, b), (c, d) = _display_matrix(video.frame(0))
    is_transposed = abs(b) > abs(a)
    down, across = (-1 if sign < 0 else 1 for sign in ((b, c) if is_transposed else (d, a)))

    def upright(index: int) -> Array:
        pixels = video.pixels(index)
        pixels = pixels.swapaxes(0, 1) if is_transposed else pixels
        return np.ascontiguousarray(pixels[::down, ::across])

    shape = (video.sample_aspect, 1.0) if is_transposed else (1.0, video.sample_aspect)
    scan = Scan(still_or_cine(upright, video.count), rgb=True, aspect=pixel_aspect(*shape))
    return scan.with_times(video.seconds)


def _display_matrix(frame: av.VideoFrame) -> Array:
    """The 2 x 2 matrix M that shows a stored pixel (x, y) at (x, y) @ M."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return np.eye(2)
    return np.frombuffer(bytes(stated), np.int32).reshape(3, 3)[:2, :2]


class _Video:
    """A decoder that remembers where it is, shared between threads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._kept: dict[int, av.VideoFrame] = {}
        self._ahead: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._position: int | None = None
        self._converter = VideoReformatter()  # a frame's own would be set up anew for each
        with av.open(str(path)) as container:
            if not container.streams.video:
                raise InputError(f"{path.name} holds no video.")
            stream = container.streams.video[0]
            limits.check_size(path.name, stream.frames or 1, stream.height, stream.width)
            packets: list[tuple[Any, ...]] = [
                (packet.pts, packet.dts, packet.is_keyframe, packet.is_discard, packet.is_corrupt)
                for packet in container.demux(stream)
                if packet.size
            ]
            avi = container.format.name == "avi"
            # AVI counts dropped frames too, and its decoding times are frame numbers.
            present = (packets[-1][1] or 0) + 1 if avi and packets else len(packets)
            if not packets or packets[-1][4] or present < stream.frames:
                raise limits.truncated(path)
            shown = [(time, key) for time, _, key, discard, _ in packets if not discard]
            self.count = len(shown)
            limits.check_size(path.name, self.count, stream.height, stream.width)
            # AVI stores no display times, so reordered frames can only be counted from the start.
            timed = not (avi and stream.codec_context.has_b_frames) and all(
                time is not None for time, _ in shown
            )
            self._times = sorted(time for time, _ in shown) if timed else []
            self._keys = sorted(self._index(time) for time, key in shown if key and timed)
            ticks = self._times or [packet[1] for packet in packets if avi]
            self.seconds = np.array(ticks, dtype=float) * float(stream.time_base or 0)
            if not ticks and stream.average_rate:
                self.seconds = np.arange(self.count) / float(stream.average_rate)
            self.sample_aspect = float(stream.sample_aspect_ratio or 1)
            """A stored pixel's width over its height."""

    def pixels(self, index: int) -> Array:
        """Frame `index` as RGB, in its stored orientation."""
        with self._lock, limits.decoding(self._path):
            return self._converter.reformat(self.frame(index), format="rgb24").to_ndarray()

    def frame(self, index: int) -> av.VideoFrame:
        """Frame `index` in display order."""
        with self._lock, limits.decoding(self._path):
            if index not in self._kept:
                self._advance(index)
            return self._kept[index]

    def _index(self, time: int) -> int:
        return bisect_right(self._times, time) - 1

    def _advance(self, index: int) -> None:
        key = max((key for key in self._keys if key <= index), default=0)
        if self._position is None or not key - 1 <= self._position < index:
            self._ahead = self._decode_from(key)
        self._position = None
        for position, frame in self._ahead:
            self._kept[position] = frame
            if len(self._kept) > _KEPT_FRAMES:
                del self._kept[next(iter(self._kept))]
            if position == index:
                self._position = position
                return
        raise InputError(f"Frame {index} of {self._path.name} cannot be decoded.")

    def _decode_from(self, key: int) -> Iterator[tuple[int, av.VideoFrame]]:
        with av.open(str(self._path)) as container:
            stream = container.streams.video[0]
            if key:
                container.seek(self._times[key], stream=stream)
            for counted, frame in enumerate(container.decode(stream)):
                position = self._index(frame.pts or 0) if self._times else counted
                if position >= key:  # earlier ones lean on frames that the seek skipped
                    yield position, frame
