"""Trips through the codecs that real calls and files have been through."""

import io
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import soundfile

from espnet_cisbwe.dsp.filters import convolve
from espnet_cisbwe.dsp.resample import PASSBAND, fit_length, resample
from espnet_cisbwe.errors import InputError

# No codec here delays its output by more samples than this.
_LONGEST_DELAY = 2048

# Takes a wave (samples,) in [-1, 1], its sampling rate and a bit rate. It returns the
# decoded wave at the same rate, which may be late and longer.
Coder = Callable[[np.ndarray, int, int], np.ndarray]


def through_libsndfile(subtype: str, wave: np.ndarray, fs: int, bit_rate: int = 0) -> np.ndarray:
    """Code `wave` as a WAV subtype, such as ULAW, and decode it. Each has one bit rate."""
    coded = io.BytesIO()
    soundfile.write(coded, wave.clip(-1, 1), fs, subtype, format="WAV")
    coded.seek(0)
    return soundfile.read(coded, dtype="float32")[0]


def _through_ffmpeg(encoder_name: str, wave: np.ndarray, fs: int, bit_rate: int) -> np.ndarray:
    """Code `wave` with one of the encoders in PyAV, and decode its packets."""
    import av

    encoder: Any = av.CodecContext.create(encoder_name, "w")
    encoder.sample_rate = fs
    encoder.layout = "mono"
    encoder.format = encoder.codec.audio_formats[0]
    encoder.bit_rate = bit_rate
    # Left alone, an encoder would cut the band off at a frequency that we do not know.
    encoder.options = {"cutoff": str(min(fs // 2, 20000))}
    frame = av.AudioFrame.from_ndarray(wave[None], format="flt", layout="mono")
    frame.sample_rate = fs
    packets = [*encoder.encode(frame), *encoder.encode(None)]

    decoder: Any = av.CodecContext.create(encoder.codec.canonical_name.removeprefix("adpcm_"), "r")
    decoder.sample_rate = fs
    decoder.layout = "mono"
    decoder.extradata = encoder.extradata
    decoder.options = {"bits_per_coded_sample": str(bit_rate // fs)}
    frames = [decoded for packet in packets for decoded in decoder.decode(packet)]
    samples = np.concatenate([decoded.to_ndarray()[0] for decoded in frames])
    if samples.dtype == np.int16:
        samples = samples.astype("f4") / 32768
    return resample(samples, frames[0].sample_rate, fs)


_AMR_BIT_RATES = (4750, 5150, 5900, 6700, 7400, 7950, 10200, 12200)


def _through_amr(wave: np.ndarray, fs: int, bit_rate: int) -> np.ndarray:
    # Neither PyAV nor libsndfile comes with an AMR encoder.
    raw = ["-t", "f32", "-r", str(fs), "-c", "1", "-"]
    mode = str(_AMR_BIT_RATES.index(bit_rate))
    coded = _sox([*raw, "-t", "amr-nb", "-C", mode, "-"], wave.tobytes())
    return np.frombuffer(_sox(["-t", "amr-nb", "-", *raw], coded), "f4")


def _sox(arguments: list[str], content: bytes) -> bytes:
    done = subprocess.run(["sox", "-R", *arguments], input=content, capture_output=True)
    if done.returncode:
        raise InputError("sox cannot code AMR; install its format plugins, or leave amr out")
    return done.stdout


@dataclass(frozen=True)
class Codec:
    """A codec, with the bit rates at which people use it at each sampling rate."""

    code: Coder
    bit_rates: dict[int, Sequence[int]]


_FILE_BIT_RATES: dict[int, Sequence[int]] = {
    8000: (16000, 24000, 32000),
    16000: (24000, 32000, 48000),
    24000: (32000, 48000, 64000),
    48000: (64000, 96000),
}
_OPUS_BIT_RATES: dict[int, Sequence[int]] = {
    8000: (8000, 12000, 16000),
    16000: (12000, 16000, 24000),
    24000: (24000, 32000),
    48000: (32000, 64000),
}
CODECS = {
    "amr": Codec(_through_amr, {8000: _AMR_BIT_RATES}),
    "gsm": Codec(partial(through_libsndfile, "GSM610"), {8000: (13000,)}),
    "g726": Codec(partial(_through_ffmpeg, "g726"), {8000: (16000, 24000, 32000)}),
    "opus": Codec(partial(_through_ffmpeg, "libopus"), _OPUS_BIT_RATES),
    "mp3": Codec(partial(_through_ffmpeg, "libmp3lame"), _FILE_BIT_RATES),
    "aac": Codec(partial(_through_ffmpeg, "aac"), _FILE_BIT_RATES),
}


def check_codecs(names: Sequence[str]) -> None:
    """Refuse a codec that is unknown, or that this machine cannot run."""
    for name in names:
        if name not in CODECS:
            raise InputError(f"unknown codec {name!r}; choose from {', '.join(CODECS)}")
    if "amr" in names and not shutil.which("sox"):
        raise InputError("the codec amr needs sox; install it, or leave amr out of codecs")


@cache
def _delay(name: str, fs: int) -> int:
    """Measure by how many samples a codec's output is late."""
    codec = CODECS[name]
    probe = np.random.default_rng(0).normal(0, 0.1, 2 * _LONGEST_DELAY).astype("f4")
    decoded = codec.code(fit_length(probe, 2 * len(probe)), fs, max(codec.bit_rates[fs]))
    correlation = convolve(decoded, probe[::-1])[len(probe) - 1 :]
    return int(np.abs(correlation[:_LONGEST_DELAY]).argmax())


def through_codec(
    wave: np.ndarray, fs: int, cutoff: float, names: Sequence[str], rng: np.random.Generator
) -> np.ndarray:
    """Pass `wave` (samples,) through one of the named codecs, keeping its timing and level.

    The codec runs at the lowest usual rate that holds `cutoff`. If none of them has that
    rate, the wave is returned as it is.
    """
    # A stated cut-off may be a little above that of the rate which made it.
    rates = [rate for rate in _FILE_BIT_RATES if cutoff < 1.03 * PASSBAND * rate / 2]
    rate = min(rates, default=max(_FILE_BIT_RATES))
    usable = [name for name in names if rate in CODECS[name].bit_rates]
    if not usable:
        return wave
    name = str(rng.choice(usable))
    codec = CODECS[name]

    slow = resample(wave, fs, rate)
    gain = np.float32(rng.uniform(0.2, 0.9) / (np.abs(slow).max() + 1e-6))
    delay = _delay(name, rate)
    padded = fit_length(slow * gain, len(slow) + delay)
    decoded = codec.code(padded, rate, int(rng.choice(codec.bit_rates[rate])))
    return fit_length(resample(decoded[delay:] / gain, rate, fs), len(wave))
