"""The base class of the vocoders."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np


class Vocoder(ABC):
    """Turns a log-mel spectrogram into sound.

    A subclass is built as `cls(mel, file, device)`. `mel` is the `Mel` that describes the
    spectrograms, `file` is the path of its weights or None, and `device` is a torch device's name.

    Example:
        vocoder = VOCODERS.build("griffin_lim", None, Mel(), None, "cpu")
        rebuilt = vocoder(Mel()(wave))
    """

    @abstractmethod
    def blocks(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the sound of (frames, n_mels) in blocks, which total `frames * hop` samples.

        Working block by block keeps the memory bounded, however long the recording is.
        """

    def __call__(self, mel: np.ndarray) -> np.ndarray:
        """Return the whole sound of (frames, n_mels), as (frames * hop,)."""
        return np.concatenate(list(self.blocks(mel)))
