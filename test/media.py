"""Making audio and video files whose timestamps the tests choose."""

import os
from fractions import Fraction

import av
import numpy as np

FS = 48000
FPS = 25
_SAMPLES_IN_A_FRAME = 960


def add_audio(container, codec, layout="mono"):
    stream = container.add_stream(codec, FS, layout=layout)
    stream.codec_context.bit_rate = 96000 * av.AudioLayout(layout).nb_channels
    return stream


def add_video(container, codec):
    return container.add_stream(codec, FPS, width=96, height=64)


def audio_packets(stream, wave, start=0.0, dropout=(0.0, 0.0), layout="mono"):
    """Encode (samples, channels) from `start` seconds, losing the packets within `dropout`."""
    packets = []
    for first in range(0, len(wave), _SAMPLES_IN_A_FRAME):
        samples = wave[first : first + _SAMPLES_IN_A_FRAME].astype("f4").reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(samples, "flt", layout)
        frame.sample_rate = FS
        frame.time_base = Fraction(1, FS)
        frame.pts = first + round(start * FS)
        packets += stream.encode(frame)
    packets += stream.encode()
    return [p for p in packets if not dropout[0] <= p.pts * p.time_base < dropout[1]]


def video_packets(stream, frames, start=0.0):
    """Encode frames that show their own index as a bar, which `frame_number` reads."""
    packets = []
    for index in range(frames):
        image = np.zeros((64 * 96, 3), "u1")
        image[: 32 * index] = 255
        frame = av.VideoFrame.from_ndarray(image.reshape(64, 96, 3), "rgb24")
        frame.time_base = Fraction(1, FPS)
        frame.pts = index + round(start * FPS)
        packets += stream.encode(frame)
    # Under root, the AV1 encoder gives its caller real-time priority, which starves other tests.
    if hasattr(os, "sched_setscheduler"):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return packets + stream.encode()


def frame_number(grey):
    return round(np.count_nonzero(grey > 128) / 32)


def mux(container, *packet_lists):
    packets = [packet for packets in packet_lists for packet in packets]
    container.mux(sorted(packets, key=lambda p: (p.pts if p.dts is None else p.dts) * p.time_base))


def burst(seconds, at):
    """Silence with 0.1 s of a tone that starts `at` seconds, as (samples, 1)."""
    times = np.arange(round(seconds * FS)) / FS
    return (0.5 * np.sin(2 * np.pi * 1000 * times) * (times >= at) * (times < at + 0.1))[:, None]


def onset(audio):
    """When the tone of `burst` starts, in seconds."""
    return np.argmax(np.abs(audio.mono()) > 0.2) / audio.fs
