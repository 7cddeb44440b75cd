"""Write movies that play in a web browser."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import BinaryIO

import av

from napari_usseg.base.types import Array

_CLOCK = 1_000_000  # ticks a second
# Browsers play VP9, and libvpx is under a BSD licence where x264 is under the GPL.
_VP9 = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0"}


@contextmanager
def movie_writer(file: BinaryIO, container: str) -> Iterator[Callable[[Array, float, float], None]]:
    """Give a function that appends a picture, with its start and duration in seconds.

    `container` is "mp4" or "webm". Pictures are (rows, cols, 3) uint8, with even sides.
    """
    with av.open(file, "w", format=container) as movie:
        stream = movie.add_stream("libvpx-vp9", options=_VP9)
        assert isinstance(stream, av.VideoStream)
        stream.time_base = stream.codec_context.time_base = Fraction(1, _CLOCK)

        def add(picture: Array, start: float, duration: float) -> None:
            if not stream.codec_context.is_open:
                stream.height, stream.width = picture.shape[:2]
                stream.codec_context.framerate = 1 / Fraction(duration).limit_denominator(_CLOCK)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = round(start * _CLOCK), Fraction(1, _CLOCK)
            for packet in stream.encode(frame):
                packet.duration = round(duration * _CLOCK)
                movie.mux(packet)

        yield add
        movie.mux(stream.encode())
