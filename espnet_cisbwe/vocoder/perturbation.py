"""Making true mels look like predicted ones, which are smooth and somewhat wrong."""

from dataclasses import dataclass

import numpy as np

# A blur is drawn from this share of the largest one upwards. Less would change nothing.
_LEAST_BLUR_SHARE = 0.2
# A prediction's errors change over about this many frames and bands.
_ERROR_FRAMES = 4
_ERROR_BANDS = 5


def blur(mel: np.ndarray, frames: float, bands: float) -> np.ndarray:
    """Smooth (frames, n_mels) with a Gaussian that has these standard deviations."""
    # SciPy is slow to import, and most stages need only the settings.
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(mel, (frames, bands))


@dataclass(frozen=True)
class Perturbation:
    """The settings of `perturbation_conf`. Each example draws its own amounts, up to these.

    Attributes:
        share: The share of the examples that are perturbed at all.
        frames: The standard deviation of a blur along time, in frames.
        bands: That of a blur along frequency, in bands.
        error: The standard deviation of a smooth random error, in natural logarithms.
        jitter: That of an error which differs from value to value. Without it, a vocoder would
            learn to undo the blur exactly, and so magnify the fine errors of real predictions.
        shrinkage: The share by which the frames are drawn towards their mean.
    """

    share: float = 0.5
    frames: float = 2.0
    bands: float = 2.2
    error: float = 0.3
    jitter: float = 0.06
    shrinkage: float = 0.12

    def __post_init__(self) -> None:
        if min(vars(self).values()) < 0 or max(self.share, self.shrinkage) > 1:
            raise ValueError("no value may be negative, and share and shrinkage are at most 1")

    def __call__(self, mel: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a perturbed copy of log-mels (frames, n_mels)."""
        frames = self.frames * rng.uniform(_LEAST_BLUR_SHARE, 1)
        bands = self.bands * rng.uniform(_LEAST_BLUR_SHARE, 1)
        mel = blur(mel, frames, bands)
        mel = mel + rng.uniform(0, self.shrinkage) * (mel.mean(0) - mel)
        error = blur(rng.standard_normal(mel.shape, np.float32), _ERROR_FRAMES, _ERROR_BANDS)
        mel = mel + rng.uniform(0, self.error) * error / error.std()
        return mel + rng.uniform(0, self.jitter) * rng.standard_normal(mel.shape, np.float32)
