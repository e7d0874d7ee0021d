"""Background noise for the noisy setting."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES, open_audio
from espnet_cisbwe.io.files import find_files


@lru_cache(maxsize=64)
def _read_clip(path: Path, fs: int) -> np.ndarray:
    audio = open_audio(path)
    return resample(audio.mono(), audio.fs, fs)


class NoiseMixer:
    """Adds a clip from `folder` at one of `snrs`, in dB.

    Every fourth clip is kept for validation and test, and never heard in training.
    """

    def __init__(self, folder: str | None, snrs: Sequence[float], fs: int, train: bool) -> None:
        if not folder:
            raise InputError("this config adds noise: set NOISE, or --noise_dir, to a folder of it")
        clips = find_files(Path(folder), AUDIO_SUFFIXES)
        if len(clips) < 2:
            raise InputError(f"{folder} must hold at least two noise recordings")
        self.clips = [clip for index, clip in enumerate(clips) if (index % 4 != 0) == train]
        self.snrs, self.fs = snrs, fs

    def __call__(self, wave: np.ndarray, speech_rms: float, rng: np.random.Generator) -> np.ndarray:
        clip = _read_clip(self.clips[rng.integers(len(self.clips))], self.fs)
        noise = clip.take(np.arange(len(wave)) + rng.integers(len(clip)), mode="wrap")
        gain = speech_rms / 10 ** (rng.choice(self.snrs) / 20) / (np.sqrt(np.mean(noise**2)) + 1e-9)
        return wave + np.float32(gain) * noise
