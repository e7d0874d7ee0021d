"""Random changes to training audio, and the generators that they are drawn from."""

import zlib
from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.dsp.filters import equalise

# Resampling costs a target its highest frequencies, so this share keeps its speed.
_UNCHANGED_SPEED = 0.3
_EQUALISER_POINTS = 6


def fixed_rng(utterance_id: str) -> np.random.Generator:
    """Return a generator that makes the same draws for an utterance in every run and job."""
    return np.random.default_rng(zlib.crc32(utterance_id.encode()))


def example_rng(utterance_id: str, train: bool) -> np.random.Generator:
    """Return a generator whose draws are new each time in training, and otherwise fixed."""
    if not train:
        return fixed_rng(utterance_id)
    # ESPnet seeds the global generator for each epoch and worker.
    return np.random.default_rng(np.random.randint(1 << 31))


@dataclass
class Augmentation:
    """Makes more voices and microphones out of few.

    Attributes:
        speed: Playback is faster or slower by up to this share.
        equaliser_db: The size of a random, smooth frequency response.
    """

    speed: float = 0.0
    equaliser_db: float = 0.0

    def draw_speed(self, rng: np.random.Generator) -> float:
        if rng.random() < _UNCHANGED_SPEED:
            return 1.0
        return round(1 + rng.uniform(-self.speed, self.speed), 2)

    def equalise(self, wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not self.equaliser_db:
            return wave
        return equalise(wave, rng.normal(0, self.equaliser_db, _EQUALISER_POINTS))
