"""Writing audio in blocks, in the format that the file's name asks for."""

import errno
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import atomic_path

# Float WAV loses nothing and cannot clip; the other formats end at full scale.
_FORMATS = {
    ".wav": ("WAV", "FLOAT"),
    ".flac": ("FLAC", "PCM_24"),
    ".ogg": ("OGG", "VORBIS"),
    ".opus": ("OGG", "OPUS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
_LARGEST_WAV = 4_000_000_000
_SET_ADD_PEAK_CHUNK = 0x1050


def output_format(path: Path, subtype: str | None = None) -> tuple[str, str]:
    """libsndfile's format and subtype for this file name."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot write {path}: its name must end in {', '.join(_FORMATS)}")
    container, default = _FORMATS[path.suffix.lower()]
    if subtype and not soundfile.check_format(container, subtype):
        raise InputError(f"cannot write {path} as {subtype}")
    return container, subtype or default


def write_blocks(
    path: Path,
    blocks: Iterable[np.ndarray],
    fs: int,
    channels: int,
    subtype: str | None = None,
    expected_samples: int = 0,
) -> int:
    """Write the whole file or nothing, and return how many samples had to be clipped."""
    container, subtype = output_format(path, subtype)
    if container == "WAV" and 4 * channels * expected_samples > _LARGEST_WAV:
        container = "RF64"
    clipped = 0
    with atomic_path(path) as partial:
        partial.touch()  # Unlike libsndfile, this says why a folder cannot be written to.
        try:
            file = soundfile.SoundFile(bytes(partial), "w", fs, channels, subtype, format=container)
        except soundfile.LibsndfileError as error:
            raise InputError(
                f"cannot write {path} with {channels} channels at {fs} Hz: {error.error_string}"
            ) from None
        # That chunk holds the time of day, and equal audio should give equal files.
        soundfile._snd.sf_command(file._file, _SET_ADD_PEAK_CHUNK, soundfile._ffi.NULL, 0)
        try:
            with file:
                for block in blocks:
                    if subtype != "FLOAT":
                        clipped += int(np.count_nonzero(np.abs(block) > 1))
                        block = block.clip(-1, 1)
                    # libsndfile's Vorbis encoder overflows the stack on long blocks.
                    for start in range(0, len(block), 1 << 16):
                        file.write(block[start : start + (1 << 16)])
        except (soundfile.LibsndfileError, AssertionError):  # soundfile asserts on a short write.
            raise OSError(errno.ENOSPC, "could not be written whole; is the disk full?") from None
    return clipped


def write_audio(path: Path, audio: np.ndarray, fs: int, subtype: str | None = None) -> int:
    """`write_blocks` for all of (samples,) or (samples, channels)."""
    return write_blocks(path, [audio], fs, audio.shape[1] if audio.ndim > 1 else 1, subtype)
