"""Random changes to prepared EMG and video, so that a small corpus goes further in training."""

from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.dsp.resample import fit_length, resample
from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME

# The published lip encoder sees 88 of a crop's 96 pixels, which leaves room to shift it.
_SEEN_PIXELS = 88
_CROP_PIXELS = 96


def seen_side(size: int) -> int:
    """Return the side of the square that the network sees in a crop of `size` pixels."""
    return size * _SEEN_PIXELS // _CROP_PIXELS


def centre_crop(video: np.ndarray) -> np.ndarray:
    """Cut the middle that the network sees, float32 (frames, side, side), from mouth crops."""
    side = seen_side(video.shape[1])
    margin = (video.shape[1] - side) // 2
    return video[:, margin : margin + side, margin : margin + side].astype(np.float32)


def stretch(frames: np.ndarray, count: int) -> np.ndarray:
    """Repeat or drop frames evenly along the first axis, so that there are `count` of them."""
    centres = (np.arange(count) + 0.5) * len(frames) / count
    return frames[centres.astype(int)]


@dataclass
class Augmentation:
    """The settings of `augmentation_conf`, and the changes that they ask for.

    Attributes:
        mask_seconds: In each second of each stream, a stretch up to this long is blanked.
        speed: A take is made faster or slower by up to this share.
        emg_gain_db: The standard deviation of each channel's gain. This imitates putting
            the electrodes on anew.
        emg_mixing: The standard deviation of each channel's leak into the others.
        flip: Mirror the video, and invert the EMG, half of the time.
    """

    mask_seconds: float = 0.0
    speed: float = 0.0
    emg_gain_db: float = 0.0
    emg_mixing: float = 0.0
    flip: bool = False

    def draw_frames(self, frames: int, rng: np.random.Generator) -> int:
        """Return how many frames a take of `frames` has at a random speed."""
        return round(frames * (1 + rng.uniform(-self.speed, self.speed)))

    def emg(
        self, emg: np.ndarray, frames: int, frame_rate: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Shift, stretch, mix and mask prepared EMG.

        Args:
            emg: (samples, channels).
            frames: The mel frames that the result is to last.
            frame_rate: Mel frames in a second.
            rng: The source of the random choices.

        Returns:
            (SAMPLES_PER_FRAME * frames, channels).
        """
        samples = SAMPLES_PER_FRAME * frames
        channels = emg.shape[1]
        # A shift of under half a frame moves the samples against the network's strides.
        shift = rng.integers(SAMPLES_PER_FRAME // 2)
        stretched = fit_length(resample(emg[shift:], len(emg), samples), samples)

        gains = 10 ** (rng.normal(0, self.emg_gain_db, channels) / 20)
        mixing = np.diag(gains) + rng.normal(0, self.emg_mixing, (channels, channels))
        if self.flip:
            mixing *= rng.choice([-1, 1])
        mixed = stretched @ mixing.astype(np.float32)
        return self._mask(mixed, SAMPLES_PER_FRAME * frame_rate, blank=0, rng=rng)

    def video(
        self, video: np.ndarray, frames: int, fps: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Crop, stretch, mirror and mask mouth crops.

        Args:
            video: (any number of frames, size, size).
            frames: The video frames that the result is to have.
            fps: Video frames in a second.
            rng: The source of the random choices.

        Returns:
            float32 (frames, side, side), where side is `seen_side(size)`.
        """
        side = seen_side(video.shape[1])
        top, left = rng.integers(video.shape[1] - side + 1, size=2)
        cropped = video[:, top : top + side, left : left + side]
        video = stretch(cropped, frames).astype(np.float32)
        if self.flip and rng.random() < 0.5:
            video = video[:, :, ::-1].copy()
        return self._mask(video, fps, blank=video.mean(0), rng=rng)

    def _mask(
        self, stream: np.ndarray, rate: float, blank: float | np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Overwrite one random stretch for each second of `stream`, in place."""
        seconds = round(len(stream) / rate)
        for _ in range(seconds):
            start = rng.integers(len(stream))
            length = int(rng.uniform(0, self.mask_seconds) * rate)
            stream[start : start + length] = blank
        return stream
