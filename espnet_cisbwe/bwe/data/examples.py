"""From a recording on disk to a pair of narrowband input and wideband target."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import soundfile

from espnet_cisbwe.bwe.data.clips import Clips
from espnet_cisbwe.bwe.data.noise import NoiseMixer
from espnet_cisbwe.bwe.data.scenes import Scene, SceneOdds
from espnet_cisbwe.bwe.degradation import DEGRADATIONS, Degradation
from espnet_cisbwe.dsp.augmentation import Augmentation, example_rng
from espnet_cisbwe.dsp.resample import PASSBAND, fit_length, resample
from espnet_cisbwe.dsp.spectrum import frame_size
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import call_with_conf

DEFAULTS: Config = {"fs": 16000, "segment_size": 8000, "valid_segment_size": 32000}
# What an example holds. `quiet` and `cutoffs` are there only if the config has a scene.
EXAMPLE_NAMES = ("speech", "narrow", "cutoff", "bandwidth", "rms", "quiet", "cutoffs")
# Trimming leaves this much silence at each end, as AP-BWE's does.
_KEPT_SILENCE_SECONDS = 0.1


def degradation_key(config: Config, train: bool) -> str:
    """Return the key that names the degradation for training, or for validation and test."""
    return "degradation" if train or not config.get("eval_degradation") else "eval_degradation"


def build_degradation(config: Config, train: bool) -> Degradation:
    """Build the config's `degradation` or, for validation and test, its `eval_degradation`."""
    key = degradation_key(config, train)
    fs = config.get("fs", DEFAULTS["fs"])
    return DEGRADATIONS.build(config.get(key, "fixed_rate"), config.get(f"{key}_conf"), fs)


def build_scene(config: Config, train: bool) -> Scene | None:
    """Build the config's scene. There is none where `eval_degradation` takes over."""
    if not config.get("scene_conf") or degradation_key(config, train) != "degradation":
        return None
    if config.get("noise_snrs"):
        raise InputError("scene_conf and noise_snrs both add noise; give only one of them")
    odds = call_with_conf(SceneOdds, "scene_conf", **config["scene_conf"])
    fs = config["fs"]
    noises = Clips(config.get("noise_dir"), "noise", fs, train) if odds.recorded_noise else None
    rooms = Clips(config.get("room_dir"), "room", fs, train) if odds.reverberation else None
    return Scene(odds, build_degradation(config, train), noises, rooms, fs)


def folders_in_use(config: Config) -> list[str]:
    """Return which of `noise_dir` and `room_dir` training reads from."""
    scene = config.get("scene_conf") or {}
    used = {
        "noise_dir": config.get("noise_snrs") or scene.get("recorded_noise"),
        "room_dir": scene.get("reverberation"),
    }
    return [key for key in used if used[key]]


class Degraded(NamedTuple):
    """A model's input (samples,), its cut-off in Hz and, if noise was added, its SNR in dB."""

    wave: np.ndarray
    cutoff: float
    snr: float | None


class Channel:
    """Adds noise, if the config has `noise_snrs`, and then removes the upper band."""

    def __init__(self, config: Config, train: bool) -> None:
        self.degradation = build_degradation(config, train)
        snrs = config.get("noise_snrs")
        listed = isinstance(snrs, list) and all(isinstance(snr, Real) for snr in snrs)
        if snrs is not None and not listed:
            raise InputError(f"noise_snrs is {snrs!r}; give a list of numbers in dB, as [0, 5]")
        self.noise = None
        if snrs:
            self.noise = NoiseMixer(config.get("noise_dir"), snrs, config["fs"], train)

    def __call__(
        self, wave: np.ndarray, rms: float, bandwidth: float, rng: np.random.Generator
    ) -> Degraded:
        """Make an input from `wave` (samples,). `rms` is that of the whole utterance."""
        snr = None
        if self.noise:
            wave, snr = self.noise(wave, rms, rng)
        return Degraded(*self.degradation(wave, bandwidth, rng), snr)


class BWEPreprocessor:
    """Reads one crop, random in training and central otherwise, and degrades it."""

    # Read on both sides and then dropped, so that no filter's ringing reaches the crop.
    MARGIN = 1024

    def __init__(self, config: Config, train: bool) -> None:
        self.fs = config["fs"]
        self.train = train
        self.size = config["segment_size" if train else "valid_segment_size"]
        self.trim_db = config.get("trim_silence_db") if train else None
        self.channel = Channel(config, train)
        self.scene = build_scene(config, train)
        conf = config.get("augmentation_conf") if train else None
        self.augmentation = call_with_conf(Augmentation, "augmentation_conf", **(conf or {}))

    def __call__(self, uid: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
        """Return waves of (samples,) and numbers of (1,), under `EXAMPLE_NAMES`."""
        rng = example_rng(uid, self.train)
        samples = self.size + 2 * self.MARGIN
        speed = self.augmentation.draw_speed(rng)
        wave = self._read(data["speech"], round(samples * speed), rng)
        wave = fit_length(resample(wave, self.fs * speed, self.fs), samples)
        wave = self.augmentation.equalise(wave, rng)

        bandwidth = float(data.get("bandwidth", self.fs / 2))
        if speed != 1:
            bandwidth = min(bandwidth * speed, PASSBAND * self.fs / 2 * min(speed, 1))
        rms = float(data.get("rms", wave.std()))
        if self.scene:
            recording = self.scene(wave, rms, bandwidth, rng)
            cutoff = float(recording.cutoffs[0])
            waves = {
                "speech": recording.wide,
                "narrow": recording.narrow,
                "quiet": recording.quiet,
                "cutoffs": recording.cutoffs,
            }
        else:
            narrow, cutoff, _ = self.channel(wave, rms, bandwidth, rng)
            waves = {"speech": wave, "narrow": narrow}

        example = {name: values[self.MARGIN : -self.MARGIN] for name, values in waves.items()}
        numbers = {"cutoff": cutoff, "bandwidth": bandwidth, "rms": rms}
        return example | {name: np.array([number]) for name, number in numbers.items()}

    def _read(self, path: str, samples: int, rng: np.random.Generator) -> np.ndarray:
        with soundfile.SoundFile(path) as file:
            if file.samplerate != self.fs:
                raise InputError(
                    f"{path} is at {file.samplerate} Hz, but the config has fs: {self.fs}; "
                    "run stage 2 with this config"
                )
            start, stop = self._span(file)
            spare = max(0, stop - start - samples)
            file.seek(start + (int(rng.integers(spare + 1)) if self.train else spare // 2))
            return file.read(samples, "float32", always_2d=True).mean(1)

    def _span(self, file: soundfile.SoundFile) -> tuple[int, int]:
        """Return the first sample that may be read for a crop, and the one after the last."""
        if not self.trim_db:
            return 0, file.frames
        # This takes seconds to load, and the stages that only check a config do without it.
        from librosa.effects import trim

        wave = file.read(dtype="float32", always_2d=True).mean(1)
        frame = frame_size(self.fs)
        _, (start, stop) = trim(wave, top_db=self.trim_db, frame_length=frame, hop_length=frame)
        kept = round(_KEPT_SILENCE_SECONDS * self.fs) + self.MARGIN
        return max(0, int(start) - kept), min(file.frames, int(stop) + kept)
