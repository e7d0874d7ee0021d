"""From a recording on disk to a pair of narrowband input and wideband target."""

import zlib
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import soundfile

from espnet_cisbwe.bwe.degradation import DEGRADATIONS, Degradation
from espnet_cisbwe.bwe.noise import NoiseMixer
from espnet_cisbwe.dsp.resample import PASSBAND, fit_length, resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import call_with_conf

DEFAULTS: Config = {"fs": 16000, "segment_size": 8000, "valid_segment_size": 32000}


def build_degradation(config: Config, train: bool) -> Degradation:
    """`eval_degradation` serves validation and test, if the config has one."""
    key = "degradation" if train or not config.get("eval_degradation") else "eval_degradation"
    return DEGRADATIONS.build(
        config.get(key, "fixed_rate"), config.get(f"{key}_conf"), config.get("fs", DEFAULTS["fs"])
    )


def fixed_rng(utterance_id: str) -> np.random.Generator:
    """The same draws for an utterance in every run and every job."""
    return np.random.default_rng(zlib.crc32(utterance_id.encode()))


class Channel:
    """Noise, if the config asks for it, and then the loss of the upper band."""

    def __init__(self, config: Config, train: bool) -> None:
        self.degradation = build_degradation(config, train)
        snrs = config.get("noise_snrs")
        listed = isinstance(snrs, list) and all(isinstance(snr, Real) for snr in snrs)
        if snrs is not None and not listed:
            raise InputError(f"noise_snrs is {snrs!r}; give a list of numbers in dB, as [0, 5]")
        self.noise = (
            NoiseMixer(config.get("noise_dir"), snrs, config["fs"], train) if snrs else None
        )

    def __call__(
        self, wave: np.ndarray, rms: float, bandwidth: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """The input and its cut-off. `rms` is that of the whole utterance."""
        if self.noise:
            wave = self.noise(wave, rms, rng)
        return self.degradation(wave, bandwidth, rng)


@dataclass
class Augmentation:
    """More voices and microphones out of few.

    Attributes:
        speed: Playback is faster or slower by up to this share.
        equaliser_db: The size of a random, smooth frequency response.
    """

    speed: float = 0.0
    equaliser_db: float = 0.0

    def draw_speed(self, rng: np.random.Generator) -> float:
        # Resampling costs a target its highest frequencies, so some must go without.
        return 1.0 if rng.random() < 0.3 else round(1 + rng.uniform(-self.speed, self.speed), 2)

    def equalise(self, wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not self.equaliser_db:
            return wave
        spectrum = np.fft.rfft(wave)
        position = np.sqrt(np.linspace(0, 1, len(spectrum)))
        decibels = np.interp(position, np.linspace(0, 1, 6), rng.normal(0, self.equaliser_db, 6))
        return np.fft.irfft(spectrum * 10 ** (decibels / 20), len(wave)).astype("f4")


class BWEPreprocessor:
    """Reads one crop, random in training and central otherwise, and degrades it."""

    # Read on both sides and then dropped, so that no filter's ringing reaches the crop.
    MARGIN = 1024

    def __init__(self, config: Config, train: bool) -> None:
        self.fs, self.train = config["fs"], train
        self.size = config["segment_size" if train else "valid_segment_size"]
        self.channel = Channel(config, train)
        conf = config.get("augmentation_conf") if train else None
        self.augmentation = call_with_conf(Augmentation, "augmentation_conf", **(conf or {}))

    def __call__(self, uid: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
        # ESPnet seeds the global generator for each epoch and worker.
        rng = np.random.default_rng(np.random.randint(1 << 31)) if self.train else fixed_rng(uid)
        speed = self.augmentation.draw_speed(rng)
        wave = self._read(data["speech"], round((self.size + 2 * self.MARGIN) * speed), rng)
        wave = fit_length(resample(wave, self.fs * speed, self.fs), self.size + 2 * self.MARGIN)
        wave = self.augmentation.equalise(wave, rng)

        bandwidth = float(data.get("bandwidth", self.fs / 2))
        if speed != 1:
            bandwidth = min(bandwidth * speed, PASSBAND * self.fs / 2 * min(speed, 1))
        rms = float(data.get("rms", wave.std()))
        narrow, cutoff = self.channel(wave, rms, bandwidth, rng)
        crop = slice(self.MARGIN, -self.MARGIN)
        return {
            "speech": wave[crop],
            "narrow": narrow[crop],
            "cutoff": np.array([cutoff]),
            "bandwidth": np.array([bandwidth]),
            "rms": np.array([rms]),
        }

    def _read(self, path: str, samples: int, rng: np.random.Generator) -> np.ndarray:
        with soundfile.SoundFile(path) as file:
            if file.samplerate != self.fs:
                raise InputError(
                    f"{path} is at {file.samplerate} Hz, but the config has fs: {self.fs}; "
                    "run stage 2 with this config"
                )
            spare = max(0, file.frames - samples)
            file.seek(int(rng.integers(spare + 1)) if self.train else spare // 2)
            return file.read(samples, "float32", always_2d=True).mean(1)
