"""Choosing the reader for a file."""

import re
from pathlib import Path

import soundfile

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio.base import Audio
from espnet_cisbwe.io.audio.channels import VORBIS_SPEAKERS, wav_order
from espnet_cisbwe.io.audio.container import JITTER_SECONDS, ContainerAudio
from espnet_cisbwe.io.audio.joined import JoinedAudio
from espnet_cisbwe.io.audio.parts import find_parts
from espnet_cisbwe.io.audio.sound_file import SoundFileAudio
from espnet_cisbwe.io.audio.suffixes import HEADERLESS, SOUNDFILE_SUFFIXES, Headerless
from espnet_cisbwe.io.containers import Container, Track, audio_track, open_container
from espnet_cisbwe.io.headers import check_whole, stated_end
from espnet_cisbwe.io.span import Span

_HEAD_BYTES = 64
# A file that starts like this goes to libsndfile first, whatever its suffix.
_SOUNDFILE_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64)....WAVE|FORM....AIF|riff\x2e\x91|\.snd\0|caff\0|NIST_1A|fLaC|OggS\0",
    re.DOTALL,
)
# libsndfile gives the largest length that it can count for a file that states none.
_UNKNOWN_SAMPLES = 1 << 60
# From this size on, libsndfile would take a placeholder in a WAV header for the real size.
_SMALLEST_PLACEHOLDER_BYTES = 0x7FFF_0000
# Opus has Vorbis's order of channels only in mapping family 1 (RFC 7845, section 5.1.1).
_OPUS_WITHOUT_SPEAKERS = re.compile(rb"OpusHead.{10}[^\x01]", re.DOTALL)


def open_audio(path: Path, fs: int | None = None) -> Audio:
    """Open an audio file, or the soundtrack of a video.

    Args:
        path: The file.
        fs: The sampling rate of a file with no header, such as `.ul` or `.raw`. It replaces
            the customary rate, and is ignored for a file that states its own.

    Raises:
        InputError: The file is missing, empty, truncated or not audio.

    Example:
        >>> audio = open_audio(Path("call.wav"))
        >>> first_second = audio.segment(0, audio.fs)
    """
    return open_span(Span.of_file(path), fs)


def open_span(span: Span, fs: int | None = None) -> Audio:
    """Open the audio in a range of bytes, as `open_audio` does for a file."""
    if span.size == 0:
        raise InputError(f"{span.name} holds no samples")
    headerless = HEADERLESS.get(span.path.suffix.lower())
    if headerless and not _SOUNDFILE_SIGNATURE.match(span.read(0, _HEAD_BYTES)):
        return _open_headerless(span, headerless, fs)
    parts = [_open_part(part) for part in find_parts(span)]
    return parts[0] if len(parts) == 1 else JoinedAudio(parts)


def _open_headerless(span: Span, encoding: Headerless, fs: int | None) -> Audio:
    return SoundFileAudio(
        span,
        format="RAW",
        subtype=encoding.subtype,
        samplerate=encoding.rate(span.name, fs),
        channels=1,
    )


def _open_part(span: Span) -> Audio:
    """Prefer libsndfile, which is faster, wherever it reads the file rightly."""
    check_whole(span)
    head = span.read(0, _HEAD_BYTES)
    if head.startswith(b"OggS"):
        return _open_ogg(span, head)
    is_unsized_wav = head[8:12] == b"WAVE" and stated_end(span) is None
    options = {"ignore_length": "1"} if is_unsized_wav else None
    if is_unsized_wav and span.size >= _SMALLEST_PLACEHOLDER_BYTES:
        return ContainerAudio(span, options)
    if _SOUNDFILE_SIGNATURE.match(head) or span.path.suffix.lower() in SOUNDFILE_SUFFIXES:
        try:
            audio = SoundFileAudio(span)
        except soundfile.LibsndfileError:
            pass  # It is a codec that libsndfile lacks, or another format under this name.
        else:
            if not _needs_ffmpeg(audio):
                return audio
    return ContainerAudio(span, options)


def _needs_ffmpeg(audio: SoundFileAudio) -> bool:
    """Tell whether libsndfile, although it opens this file, would misread it."""
    has_no_length = not 0 < audio.samples < _UNKNOWN_SAMPLES
    # libsndfile only estimates the length of MP3, also where that is inside a WAV file.
    is_mp3 = audio.subtype.startswith("MPEG")
    # Apple's formats may store channels in any order, which libsndfile does not undo.
    may_be_reordered = audio.channels > 2 and audio.format in ("CAF", "AIFF")
    # libsndfile takes whatever it does not recognise in a file named .au or .snd for mu-law.
    is_guessed = audio.format == "RAW"
    return has_no_length or is_mp3 or may_be_reordered or is_guessed


def _open_ogg(span: Span, head: bytes) -> Audio:
    """Open one link of an Ogg file. libsndfile gives Opus at the rate that was encoded."""
    with open_container(span, "audio") as container:
        track = audio_track(container)
        if track is None or len(container.streams) > 1:
            return ContainerAudio(span)
        speakers = VORBIS_SPEAKERS.get(track.codec_context.layout.nb_channels, ())
        has_gaps = _has_gaps(container, track)
    if has_gaps:  # libsndfile would close them up.
        return ContainerAudio(span)
    if _OPUS_WITHOUT_SPEAKERS.search(head):
        speakers = ()
    try:
        audio = SoundFileAudio(span, wav_order(speakers))
    except soundfile.LibsndfileError:  # It is Speex or FLAC.
        return ContainerAudio(span)
    return ContainerAudio(span) if _needs_ffmpeg(audio) else audio


def _has_gaps(container: Container, track: Track) -> bool:
    """Tell, without decoding, whether the packets fall behind their timestamps."""
    due = None
    for packet in container.demux(track):
        if packet.pts is None:
            continue
        if due is None:
            due = packet.pts
        if (packet.pts - due) * float(track.time_base) > JITTER_SECONDS:
            return True
        due += packet.duration or 0
    return False
