"""When the frames of a video file are shown, found without decoding them all."""

from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.containers import (
    Frame,
    audio_track,
    open_container,
    start_seconds,
    video_track,
)
from espnet_cisbwe.io.span import Span

LARGEST_SIDE = 4096


@dataclass(frozen=True)
class Timing:
    """The frames that a player would show, which leaves out those that an edit has cut.

    Attributes:
        format_name: FFmpeg's name for the file's format.
        starts: When each frame appears, in seconds, as (frames,).
        seconds: When the last frame ends.
        stamps: Each frame's timestamp in the file's own unit, as (frames,). It is None if
            the file does not stamp every frame, so that frames can only be counted.
        is_rotated: Whether the frames have to be turned to be upright.
    """

    format_name: str
    starts: np.ndarray
    seconds: float
    stamps: np.ndarray | None
    is_rotated: bool


def read_timing(span: Span) -> Timing:
    """Time the frames on the same clock as `open_audio` gives to the file's soundtrack."""
    with open_container(span, "video") as container:
        track = video_track(container)
        if track is None:
            raise InputError(f"{span.name} cannot be read as video: it has no video track")
        decoder = track.codec_context
        if decoder is None:
            raise InputError(f"{span.name} cannot be read as video: its codec is unknown")
        if max(decoder.width, decoder.height) > LARGEST_SIDE:
            raise InputError(f"{span.name} is over the limit of {LARGEST_SIDE} pixels a side")
        stamps = []
        first_frames: list[Frame] = []
        for packet in container.demux(track):
            if packet.size and not packet.is_discard:
                stamps.append(packet.pts)
            if not first_frames:  # PyAV tells the rotation only of a decoded frame.
                first_frames = packet.decode()
        format_name = container.format.name
        time_base = float(track.time_base)
        fps = track.average_rate or track.guessed_rate
        audio_start = start_seconds(audio_track(container))
    if not first_frames or not fps:
        raise InputError(f"{span.name} cannot be read as video: it has no timed frames")
    is_rotated = bool(first_frames[0].rotation)

    distinct = len(set(stamps))
    if None in stamps or distinct <= max(1, len(stamps) / 2):  # The times are of no use.
        starts = np.arange(len(stamps)) / float(fps)
        return Timing(format_name, starts, float(len(stamps) / fps), None, is_rotated)

    shown = np.sort(stamps)
    times = shown * time_base
    # AVI stores no timestamps, and those that FFmpeg makes up shift with reordered frames.
    is_avi = format_name == "avi"
    origin = times[0] if audio_start is None or is_avi else min(times[0], audio_start)
    starts = times - origin
    # A live recording states no frame rate, or a wrong one, so measure how long a frame lasts.
    seconds = float(starts[-1] + np.median(np.diff(starts)))
    identify_frames = not is_avi and distinct == len(stamps)
    return Timing(format_name, starts, seconds, shown if identify_frames else None, is_rotated)
