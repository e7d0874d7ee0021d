"""Reading audio in blocks: soundfile for its own formats, PyAV for all others."""

import re
import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from espnet_cisbwe.errors import InputError

_SOUNDFILE = {".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf"}
_SOUNDFILE |= {".w64", ".rf64", ".sph"}
_PYAV = {".mp3", ".m4a", ".aac", ".amr", ".wma", ".gsm", ".g722", ".3gp", ".mka"}
_VIDEO = {".mp4", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"}
# Telephone exchanges write these with no header, at 8 kHz.
_HEADERLESS = {".ulaw": "mulaw", ".alaw": "alaw", ".sln": "s16le"}
AUDIO_SUFFIXES = _SOUNDFILE | _PYAV | _VIDEO | set(_HEADERLESS)

_BLOCK = 1 << 16
# Recorders that never go back to the header leave a length of zero, or one near these.
_UNKNOWN_LENGTH = 0x7FFF0000


class Audio:
    """A recording that can be read more than once.

    Attributes:
        samples: Its length; for a compressed file, perhaps only an estimate.
        notes: Sentences that the user should be told, such as that a track was left unread.
    """

    name: str
    fs: int
    channels: int
    samples: int
    notes: tuple[str, ...] = ()

    def _decode(self) -> Iterator[np.ndarray]:
        raise NotImplementedError

    def blocks(self) -> Iterator[np.ndarray]:
        """Float32 pieces, (samples, channels)."""
        empty = True
        for block in self._decode():
            if not np.isfinite(block).all():
                raise InputError(f"{self.name} holds NaN or infinite samples")
            empty = False
            yield block
        if empty:
            raise InputError(f"{self.name} holds no samples")

    def mono(self) -> np.ndarray:
        """All of it, with the channels averaged: (samples,)."""
        return np.concatenate([block.mean(1) for block in self.blocks()])

    def segment(self, start: int, stop: int | None = None) -> np.ndarray:
        """Read a part of the recording without holding the rest in memory.

        Keep the recording open between segments: a compressed file is decoded only once.

        Args:
            start: The first sample.
            stop: The sample after the last one, or None for the end of the recording.

        Returns:
            Float32 (samples, channels). It is shorter than asked, or empty, where the
            recording ends before `stop`.
        """
        sample_bytes = self.channels * np.dtype("f4").itemsize
        self._decoded_copy.seek(start * sample_bytes)
        size = -1 if stop is None else max(0, stop - start) * sample_bytes
        content = bytearray(self._decoded_copy.read(size))
        return np.frombuffer(content, "f4").reshape(-1, self.channels)

    @cached_property
    def _decoded_copy(self) -> IO[bytes]:
        """All the samples in a temporary file, since few codecs can seek to an exact sample."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        for block in self.blocks():
            file.write(block.tobytes())
        return file


class ArrayAudio(Audio):
    """Samples in memory, (samples,) or (samples, channels); integers are full-scale PCM."""

    def __init__(self, array: np.ndarray, fs: int, name: str = "the audio") -> None:
        if array.ndim not in (1, 2) or (
            array.dtype.kind != "f" and array.dtype not in ("i2", "i4")
        ):
            raise InputError(
                f"{name} is {array.dtype} of shape {array.shape}; expected float, int16 or "
                "int32 samples of shape (samples,) or (samples, channels)"
            )
        self._array = array[:, None] if array.ndim == 1 else array
        self.name, self.fs = name, fs
        self.samples, self.channels = self._array.shape

    def _decode(self) -> Iterator[np.ndarray]:
        dtype = self._array.dtype
        full_scale = -np.iinfo(dtype).min if dtype.kind == "i" else 1
        for start in range(0, self.samples, _BLOCK):
            yield self._array[start : start + _BLOCK].astype("f4") / np.float32(full_scale)


class _SoundFileAudio(Audio):
    def __init__(self, path: Path) -> None:
        info = soundfile.info(bytes(path))
        self._path, self.name = path, str(path)
        self.fs, self.channels, self.samples = info.samplerate, info.channels, info.frames
        sizes = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", info.extra_info)
        if sizes and int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_LENGTH:
            raise InputError(f"{path} is truncated: it has {sizes[2]} of its {sizes[1]} bytes")
        if "Junk after the last page" in info.extra_info:
            raise InputError(f"{path} is truncated in the middle of an Ogg page")

    def _decode(self) -> Iterator[np.ndarray]:
        read = 0
        try:
            with soundfile.SoundFile(bytes(self._path)) as file:
                while len(block := file.read(_BLOCK, "float32", always_2d=True)):
                    read += len(block)
                    yield block
        except soundfile.LibsndfileError as error:
            raise InputError(f"{self.name} is damaged or truncated: {error.error_string}") from None
        if read < self.samples - self.fs // 10:
            raise InputError(f"{self.name} is truncated after {read / self.fs:.1f} s")


class _ContainerAudio(Audio):
    def __init__(self, path: Path, headerless_fs: int | None) -> None:
        self._path, self.name = path, str(path)
        self._headerless_fs = headerless_fs or 8000
        self.fs = self.channels = self.samples = 0
        self._exact_length = False
        if next(self._decode(), None) is None:
            raise InputError(f"{path} holds no samples")

    def _decode(self) -> Iterator[np.ndarray]:
        import av

        raw = _HEADERLESS.get(self._path.suffix.lower())
        options = {"sample_rate": str(self._headerless_fs)} if raw else {}
        try:
            with av.open(f"file:{self._path}", format=raw, options=options) as container:
                if not container.streams.audio:
                    raise InputError(f"{self.name} has no audio track")
                stream = container.streams.audio[0]
                seconds = float((stream.duration or 0) * (stream.time_base or 0))
                # An MP3 with a start time has the header that gives its length.
                stated = "mp4" in container.format.name or (
                    container.format.name == "mp3" and stream.start_time
                )
                self._exact_length = bool(stated and seconds)
                # WebM and Matroska give a length only for the whole file.
                seconds = seconds or (container.duration or 0) / av.time_base
                to_float = av.AudioResampler("flt", frame_size=_BLOCK)
                yield from self._trim(_converted(container.decode(stream), to_float), seconds)
        except (av.FFmpegError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{self.name} cannot be read as audio: {reason}") from None

    def _trim(self, frames: Iterator, seconds: float) -> Iterator[np.ndarray]:
        """Drops the padding with which AAC fills its last frame."""
        read = 0
        for frame in frames:
            self.fs, self.channels = frame.sample_rate, frame.layout.nb_channels
            self.samples = round(seconds * self.fs)
            block = frame.to_ndarray().reshape(-1, self.channels)
            if self._exact_length and 0 < read + len(block) - self.samples < 2048:
                block = block[: max(0, self.samples - read)]
            read += len(block)
            yield block
        if self._exact_length and read < self.samples - self.fs // 2:
            raise InputError(f"{self.name} is truncated after {read / self.fs:.1f} s")


def _converted(frames: Iterator, converter) -> Iterator:  # type: ignore[no-untyped-def]
    for frame in frames:
        frame.pts = None  # Gaps in the timestamps would otherwise be errors.
        yield from converter.resample(frame)
    yield from converter.resample(None)


def open_audio(path: Path, fs: int | None = None) -> Audio:
    """Open a recording. `fs` is the rate of a headerless file; other files state their own."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    if path.stat().st_size == 0:
        raise InputError(f"{path} holds no samples")
    if path.suffix.lower() in _SOUNDFILE:
        try:
            audio = _SoundFileAudio(path)
            # FFmpeg reads on to the end of a file whose length was never filled in.
            if 0 < audio.samples < 1 << 60:
                return audio
        except soundfile.LibsndfileError:
            pass  # A codec that libsndfile lacks, or another format under this name.
    return _ContainerAudio(path, fs)
