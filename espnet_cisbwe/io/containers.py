"""What the readers of audio and of video share when they open a file with PyAV.

PyAV is imported only when it is needed, since that takes longer than reading a short WAV.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.span import Span

# PyAV's classes, which cannot be named here without importing it.
Container = Any
Track = Any
Frame = Any

# FFmpeg's names for two families of formats whose timestamps count from the start of playing.
MP4 = "mov,mp4,m4a,3gp,3g2,mj2"
MATROSKA = "matroska,webm"

# A .ts file is read when it is named, but in a folder it is more often TypeScript than video.
VIDEO_FILE_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".vob", ".mts", ".m2ts", ".wmv", ".asf", ".mxf"),
}


@contextmanager
def open_container(
    span: Span, kind: str, options: dict[str, str] | None = None
) -> Iterator[Container]:
    """Open a file with PyAV, and turn its errors within the block into InputError.

    Args:
        span: The bytes to open.
        kind: What the file should be, "audio" or "video", for the message.
        options: Options for FFmpeg's demuxer.
    """
    import av

    with ExitStack() as stack:
        # Without the prefix, FFmpeg would take a name with a colon in it for a URL.
        source = f"file:{span.path}" if span.is_whole_file else stack.enter_context(span.open())
        try:
            yield stack.enter_context(av.open(source, options=options))
        except InputError:
            raise
        except (av.FFmpegError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{span.name} cannot be read as {kind}: {reason}") from None


def audio_track(container: Container) -> Track | None:
    """Choose the audio track that a player would: the one marked as default, or the first."""
    tracks = container.streams.audio
    marked = [track for track in tracks if track.disposition & track.disposition.default]
    return next(iter(marked or tracks), None)


def video_track(container: Container) -> Track | None:
    """Choose the first video track that is not cover art."""
    for track in container.streams.video:
        if not is_cover(track):
            return track
    return None


def is_cover(track: Track) -> bool:
    """Tell whether a track is a single picture, such as an album's."""
    return bool(track.disposition & track.disposition.attached_pic)


def start_seconds(track: Track | None) -> float | None:
    """Return the time of a track's first packet, if there is a track and it has one."""
    if track is None or track.start_time is None:
        return None
    return float(track.start_time * track.time_base)
