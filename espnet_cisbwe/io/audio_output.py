"""Writing audio in blocks, in the format that the file's name asks for."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from espnet_cisbwe.dsp.limiter import Limiter
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io import muxing, soundtrack, wav_output
from espnet_cisbwe.io.audio.channels import VORBIS_SPEAKERS, wav_order
from espnet_cisbwe.io.files import scratch_path
from espnet_cisbwe.io.marks import marked_path
from espnet_cisbwe.io.original import Original, marked_tags

# For each suffix, libsndfile's name for the format and our default subtype.
_FORMATS = {
    ".wav": ("WAV", "FLOAT"),
    ".flac": ("FLAC", "PCM_24"),
    ".ogg": ("OGG", "VORBIS"),
    ".opus": ("OGG", "OPUS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
OUTPUT_SUFFIXES = (*_FORMATS, *soundtrack.ENCODERS)
# This stands in the place of libsndfile's name for a format that it cannot write.
_BY_FFMPEG = "FFMPEG"
# These hold any value. Every other subtype ends at full scale.
FLOAT_SUBTYPES = ("FLOAT", "DOUBLE")
# libsndfile's Vorbis encoder overflows the stack on blocks much longer than this.
_LONGEST_BLOCK = 1 << 16


def output_format(path: Path, subtype: str | None = None) -> tuple[str, str]:
    """Return libsndfile's format and subtype for this file name, if it can be written."""
    suffix = path.suffix.lower()
    if suffix not in OUTPUT_SUFFIXES:
        raise InputError(f"cannot write {path}: its name must end in {', '.join(OUTPUT_SUFFIXES)}")
    if suffix in soundtrack.ENCODERS:
        if subtype:
            raise InputError(f"cannot write {path} as {subtype}: {suffix} has only one encoding")
        return _BY_FFMPEG, soundtrack.ENCODERS[suffix]
    container, default = _FORMATS[suffix]
    if subtype and not soundfile.check_format(container, subtype):
        raise InputError(f"cannot write {path} as {subtype}")
    return container, subtype or default


def write_blocks(
    path: Path,
    blocks: Iterable[np.ndarray],
    fs: int,
    channels: int,
    subtype: str | None = None,
    mark: str | None = None,
    final_mark: Callable[[], str] | None = None,
    original: Original | None = None,
) -> int:
    """Write the whole file or nothing, replacing any file that is already there.

    Args:
        blocks: Float samples (samples, channels), with the channels in the order of a WAV file.
        subtype: libsndfile's name for the encoding, if it is not the format's default.
        mark: A comment from `make_mark`, to keep in the file's metadata.
        final_mark: As in `marked_path`.
        original: The file whose tags and other tracks are kept, as far as the format allows.

    Returns:
        How many samples were beyond the full scale of the encoding. The level is lowered
        briefly around them, so that none is clipped.
    """
    container, subtype = output_format(path, subtype)
    limiter = Limiter(fs, channels)
    if subtype not in FLOAT_SUBTYPES:
        blocks = limiter.run(blocks)
    tags = marked_tags(original.tags if original else {}, mark)

    with marked_path(path, mark, final_mark) as partial:
        if container == _BY_FFMPEG:
            sound = soundtrack.encoded_sound(path, blocks, fs, channels)
            muxing.mux(partial, path, sound, tags, original)
        elif container == "WAV" and subtype in wav_output.ENCODINGS:
            metadata = wav_output.metadata_chunks(tags, original.broadcast if original else b"")
            with partial.open("wb") as file:
                wav_output.write_wav(file, blocks, fs, channels, subtype, metadata)
        elif container == "WAV" or original is None or original.is_bare:
            _write_compressed(partial, path, blocks, fs, channels, subtype, mark)
        else:
            # libsndfile knows only a few tags, so FFmpeg wraps what it has encoded.
            with scratch_path(path) as untagged:
                _write_compressed(untagged, path, blocks, fs, channels, subtype, None)
                with muxing.copied_sound(untagged) as sound:
                    muxing.mux(partial, path, sound, tags, original)
    return limiter.loud_samples


def write_audio(
    path: Path, audio: np.ndarray, fs: int, subtype: str | None = None, mark: str | None = None
) -> int:
    """Do as `write_blocks` does, for a whole recording: (samples,) or (samples, channels)."""
    if audio.ndim == 1:
        audio = audio[:, None]
    return write_blocks(path, [audio], fs, audio.shape[1], subtype, mark)


def _write_compressed(
    partial: Path,
    path: Path,
    blocks: Iterable[np.ndarray],
    fs: int,
    channels: int,
    subtype: str,
    comment: str | None,
) -> None:
    """Have libsndfile write the file `partial`, which messages call `path`."""
    container, _ = output_format(path)
    reading_order = wav_order(VORBIS_SPEAKERS.get(channels, ()))
    if container == "OGG" and reading_order:
        writing_order = np.argsort(reading_order)  # This undoes what a reader will do.
        blocks = (block[:, writing_order] for block in blocks)
    try:
        samples = _encode(partial, blocks, fs, channels, subtype, comment)
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"cannot write {path} as {channels}-channel audio at {fs} Hz: {error.error_string}"
        ) from None
    if samples == 0:  # Some encoders then write nothing at all, not even a header.
        raise InputError(f"cannot write {path}: it would hold no samples at {fs} Hz")
    if container == "WAV" and partial.stat().st_size > wav_output.LARGEST_WAV_BYTES:
        raise InputError(f"cannot write {path}: a WAV file of {subtype} holds only 4 GB")


def _encode(
    path: Path,
    blocks: Iterable[np.ndarray],
    fs: int,
    channels: int,
    subtype: str,
    comment: str | None,
) -> int:
    """Encode the blocks with libsndfile, and return how many samples they held."""
    container, _ = output_format(path)
    samples = 0
    with _WatchedFile(path, "w+") as file:
        with soundfile.SoundFile(file, "w", fs, channels, subtype, format=container) as encoder:
            if comment:
                encoder.comment = comment
            for block in blocks:
                for start in range(0, len(block), _LONGEST_BLOCK):
                    encoder.write(block[start : start + _LONGEST_BLOCK])
                samples += len(block)
                file.raise_any_error()
        file.raise_any_error()
    return samples


class _WatchedFile(io.FileIO):
    """A file that keeps the error of a failed write, to be raised once libsndfile has returned.

    libsndfile ignores a failure while it writes the end of a compressed file, and an exception
    cannot pass through its C code.
    """

    _error: OSError | None = None

    def write(self, content: Any) -> int:
        unwritten = memoryview(content)
        try:
            while unwritten and self._error is None:
                unwritten = unwritten[super().write(unwritten) :]
        except OSError as error:
            self._error = error
        return len(content)

    def raise_any_error(self) -> None:
        if self._error:
            raise self._error
