"""Decoding the frames of a video file: with decord where it is right, and otherwise with PyAV."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.containers import MATROSKA, MP4, Frame, open_container, video_track
from espnet_cisbwe.io.span import Span
from espnet_cisbwe.io.video.timing import Timing

# Seeking starts again from a key frame, so reading on is faster over fewer frames than this.
_SEEK_FRAMES = 100
# These formats have an index. decord needs one: in MPEG streams, it returns the wrong frames.
_INDEXED_FORMATS = (MP4, MATROSKA)


class Decoder(Protocol):
    def frame(self, index: int) -> np.ndarray:
        """Return a frame, upright, as uint8 RGB (height, width, 3)."""


def choose_decoder(span: Span, timing: Timing) -> Decoder:
    """Use decord if it is installed and finds the frames that a player would show."""
    # decord garbles frames that have to be turned.
    if timing.format_name in _INDEXED_FORMATS and not timing.is_rotated:
        reader = _open_with_decord(span)
        # decord also counts the frames that an edit has cut.
        if reader is not None and len(reader) == len(timing.starts):
            return _DecordDecoder(span.name, reader)
    return _PyAVDecoder(span, timing)


def _open_with_decord(span: Span) -> Any | None:
    try:
        import decord
    except ImportError:  # It has wheels only for x86-64.
        return None
    decord.logging.set_level(decord.logging.QUIET)
    try:
        return decord.VideoReader(str(span.path.absolute()), num_threads=1)
    except (RuntimeError, UnicodeError, decord.DECORDError):
        # It cannot open AV1, a file with no stored duration, or a name that is not UTF-8.
        return None


class _DecordDecoder:
    def __init__(self, name: str, reader: Any) -> None:
        self._name = name
        self._reader = reader
        self._next_index = 0

    def frame(self, index: int) -> np.ndarray:
        import decord

        ahead = index - self._next_index
        try:
            if not 0 <= ahead < _SEEK_FRAMES:
                self._reader.seek_accurate(index)
            elif ahead:
                self._reader.skip_frames(ahead)
            frame = self._reader.next().asnumpy()
        except (RuntimeError, StopIteration, decord.DECORDError):
            raise InputError(f"{self._name} is damaged at frame {index}") from None
        self._next_index = index + 1
        return frame


class _PyAVDecoder:
    def __init__(self, span: Span, timing: Timing) -> None:
        self._span = span
        self._stamps = timing.stamps
        # Formats without an index seek by guessing, and stamp the next frames unreliably.
        self._can_seek = timing.stamps is not None and timing.format_name in _INDEXED_FORMATS
        self._frames = _numbered_frames(span, self._stamps, first=0)
        self._next_index = 0

    def frame(self, index: int) -> np.ndarray:
        ahead = index - self._next_index
        seeking = self._can_seek and index > 0 and not 0 <= ahead < _SEEK_FRAMES
        if seeking or ahead < 0:
            self._frames = _numbered_frames(self._span, self._stamps, index if seeking else 0)
        found, frame = self._read_up_to(index)
        if seeking and found != index:
            # The frame depends on one before that key frame, so read up to it from the start.
            self._frames = _numbered_frames(self._span, self._stamps, first=0)
            found, frame = self._read_up_to(index)
        if frame is None:
            raise InputError(f"{self._span.name} is damaged at frame {index}")
        self._next_index = found + 1
        # A phone held upright stores its frames sideways, with an angle to turn them by.
        return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))

    def _read_up_to(self, index: int) -> tuple[int, Frame | None]:
        """Return the first frame at or after `index`, with its own index."""
        for found, frame in self._frames:
            if found >= index:
                return found, frame
        return -1, None


def _numbered_frames(
    span: Span, stamps: np.ndarray | None, first: int
) -> Iterator[tuple[int, Frame]]:
    """Yield frames with their indices, starting at a key frame near the frame `first`."""
    with open_container(span, "video") as container:
        track: Any = video_track(container)
        if stamps is not None and first > 0:
            container.seek(int(stamps[first]), stream=track)
        for count, frame in enumerate(container.decode(track)):
            if stamps is None or frame.pts is None:
                yield count, frame
            else:
                yield int(np.searchsorted(stamps, frame.pts)), frame
