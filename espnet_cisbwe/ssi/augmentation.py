"""Varying the prepared streams in training."""

from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.dsp.resample import fit_length, resample
from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME


def seen_side(size: int) -> int:
    """The network sees 88 of a crop's 96 pixels, which leaves room to shift it."""
    return size * 11 // 12


def centre_crop(video: np.ndarray) -> np.ndarray:
    """(frames, size, size) -> float32 (frames, side, side)."""
    side = seen_side(video.shape[1])
    margin = (video.shape[1] - side) // 2
    return video[:, margin : margin + side, margin : margin + side].astype("f4")


def stretch(frames: np.ndarray, count: int) -> np.ndarray:
    """Repeat or drop frames evenly."""
    return frames[((np.arange(count) + 0.5) * len(frames) / count).astype(int)]


@dataclass
class Augmentation:
    """`augmentation_conf`.

    Attributes:
        mask_seconds: In each second of each stream, a stretch up to this long is blanked.
        speed: A take is faster or slower by up to this share.
        emg_gain_db: The spread of each channel's gain, as when electrodes are put on anew.
        emg_mixing: The spread of each channel's leak into the others.
        flip: Mirror the video, and invert the EMG, half of the time.
    """

    mask_seconds: float = 0.0
    speed: float = 0.0
    emg_gain_db: float = 0.0
    emg_mixing: float = 0.0
    flip: bool = False

    def draw_frames(self, frames: int, rng: np.random.Generator) -> int:
        return round(frames * (1 + rng.uniform(-self.speed, self.speed)))

    def emg(
        self, emg: np.ndarray, frames: int, rate: float, rng: np.random.Generator
    ) -> np.ndarray:
        """(samples, channels) -> (8 * frames, channels); `rate` is frames a second."""
        samples, channels = SAMPLES_PER_FRAME * frames, emg.shape[1]
        emg = resample(emg[rng.integers(SAMPLES_PER_FRAME // 2) :], len(emg), samples)
        mixing = np.diag(10 ** (rng.normal(0, self.emg_gain_db, channels) / 20))
        mixing += rng.normal(0, self.emg_mixing, (channels, channels))
        sign = rng.choice([-1, 1]) if self.flip else 1
        emg = fit_length(emg, samples) @ (sign * mixing).astype("f4")
        return self._mask(emg, SAMPLES_PER_FRAME * rate, 0, rng)

    def video(
        self, video: np.ndarray, frames: int, fps: float, rng: np.random.Generator
    ) -> np.ndarray:
        """(any, size, size) -> float32 (frames, side, side)."""
        side = seen_side(video.shape[1])
        top, left = rng.integers(video.shape[1] - side + 1, size=2)
        video = stretch(video[:, top : top + side, left : left + side], frames).astype("f4")
        if self.flip and rng.random() < 0.5:
            video = video[:, :, ::-1].copy()
        return self._mask(video, fps, video.mean(0), rng)

    def _mask(
        self, x: np.ndarray, rate: float, blank: object, rng: np.random.Generator
    ) -> np.ndarray:
        for _ in range(round(len(x) / rate)):
            start = rng.integers(len(x))
            x[start : start + int(rng.uniform(0, self.mask_seconds) * rate)] = blank
        return x
