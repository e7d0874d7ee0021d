"""Reading with libsndfile: WAV and its kin, FLAC, Ogg and headerless files."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import soundfile

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio.base import BLOCK_SAMPLES, Audio
from espnet_cisbwe.io.span import Span

# In these encodings, a sample does not depend on those before it. FLAC counts as PCM.
_SEEKABLE_SUBTYPES = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_LOSSY_SUBTYPES = ("OPUS", "VORBIS", "MPEG")
# The length of an Ogg file is worked out from timestamps, and may be a few packets out.
_OGG_LENGTH_TOLERANCE_SECONDS = 0.1


class SoundFileAudio(Audio):
    """A recording that libsndfile decodes.

    Args:
        span: The bytes of the recording.
        channel_order: The indices that put its channels into WAV's order, if they are not.
        **raw_format: For a headerless file, the arguments that describe it to soundfile.

    Attributes:
        format: libsndfile's name for the file format.
        subtype: libsndfile's name for the encoding.

    Raises:
        soundfile.LibsndfileError: libsndfile cannot open the file.
    """

    def __init__(
        self, span: Span, channel_order: list[int] | None = None, **raw_format: Any
    ) -> None:
        self._span = span
        self._channel_order = channel_order
        self._raw_format = raw_format
        self.name = span.name
        with self._open() as file:
            self.fs = file.samplerate
            self.channels = file.channels
            self.samples = file.frames
            self.format: str = file.format
            self.subtype: str = file.subtype
        self.is_lossy = self.subtype.startswith(_LOSSY_SUBTYPES)

    def segment(self, start: int, stop: int | None = None) -> np.ndarray:
        """Read samples `start` to `stop` as (samples, channels), by seeking where that is exact."""
        if not self.subtype.startswith(_SEEKABLE_SUBTYPES):
            return super().segment(start, stop)
        stop = self.samples if stop is None else min(stop, self.samples)
        if start >= stop:
            return np.zeros((0, self.channels), np.float32)
        with self._explaining_damage(), self._open() as file:
            file.seek(start)
            segment = self._read(file, stop - start)
        self._check_reached(start + len(segment), stop)
        self._check_finite(segment)
        return segment

    def _decode(self) -> Iterator[np.ndarray]:
        position = 0
        with self._explaining_damage(), self._open() as file:
            while len(block := self._read(file, BLOCK_SAMPLES)):
                position += len(block)
                yield block
        tolerance = _OGG_LENGTH_TOLERANCE_SECONDS if self.format == "OGG" else 0
        self._check_reached(position, self.samples - tolerance * self.fs)

    def _read(self, file: soundfile.SoundFile, samples: int) -> np.ndarray:
        block = file.read(samples, "float32", always_2d=True)
        return block[:, self._channel_order] if self._channel_order else block

    def _check_reached(self, position: int, expected: float) -> None:
        if position < expected:
            raise InputError(f"{self.name} is truncated after {position / self.fs:.1f} s")

    @contextmanager
    def _open(self) -> Iterator[soundfile.SoundFile]:
        with ExitStack() as stack:
            source: Any
            # By name is faster, but soundfile takes any file named .raw to have no header.
            if self._span.is_whole_file and self._span.path.suffix.lower() != ".raw":
                source = os.fsencode(self._span.path)  # soundfile takes only UTF-8 as a string.
            else:
                source = stack.enter_context(self._span.open())
            yield stack.enter_context(soundfile.SoundFile(source, **self._raw_format))

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            raise InputError(f"{self.name} is damaged or truncated: {error.error_string}") from None
