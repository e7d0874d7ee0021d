"""What synthesis asks of a vocoder."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np


class Vocoder(ABC):
    """Built as `cls(mel, file, device)`, where `file` names its weights or is None."""

    @abstractmethod
    def blocks(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        """(frames, n_mels) -> frames * hop samples, in pieces, in bounded memory."""

    def __call__(self, mel: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self.blocks(mel)))
