"""A vocoder with no weights. It sounds metallic, but needs no download."""

from collections.abc import Iterator

import numpy as np
import torch
from torchaudio.functional import griffinlim

from espnet_cisbwe.dsp.windows import overlapping
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.vocoder.base import Vocoder
from espnet_cisbwe.vocoder.mel import Mel

# A long spectrogram is inverted this many frames at a time, with some more on either side.
_CHUNK_FRAMES = 2000
_CONTEXT_FRAMES = 8
# These are the defaults of torchaudio's GriffinLim transform.
_ITERATIONS = 32
_MOMENTUM = 0.99


class GriffinLim(Vocoder):
    """Estimates a spectrogram from the mels, and searches for phases that fit it.

    Args:
        mel: The settings of the spectrograms.
        file: This must be None, as there are no weights.
        device: This is ignored, as the search always runs on the CPU.
    """

    def __init__(self, mel: Mel, file: str | None = None, device: str = "cpu") -> None:
        if file:
            raise InputError(f"griffin_lim has no weights, and so no use for {file}")
        self.mel = mel
        self.mels_to_bins = np.linalg.pinv(mel.filters).T

    def blocks(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the sound of (frames, n_mels), one chunk at a time."""
        hop = self.mel.hop
        overhang = np.zeros(0, np.float32)
        for seen, kept in overlapping(len(mel), _CHUNK_FRAMES, _CONTEXT_FRAMES):
            wave = self._invert(mel[seen])
            block = wave[kept.start * hop : kept.stop * hop]
            # Chunks settle on unrelated phases, so each fades in over the last one's overhang.
            overlap = len(overhang)
            fade = np.linspace(0, 1, overlap, dtype=np.float32)
            block[:overlap] = fade * block[:overlap] + (1 - fade) * overhang
            overhang = wave[kept.stop * hop : (kept.stop + 1) * hop]
            yield block

    def _invert(self, mel: np.ndarray) -> np.ndarray:
        """Return the sound of one chunk (frames, n_mels), as (frames * hop,)."""
        n_fft = self.mel.n_fft
        hop = self.mel.hop
        # The first and last frames are repeated, so that full windows cover both ends.
        margin = n_fft // hop
        magnitude = np.exp(mel) @ self.mels_to_bins
        magnitude = np.pad(magnitude, ((margin, margin), (0, 0)), "edge").clip(0)

        # The search starts from random phases. A seed of its own makes it repeatable.
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            wave = griffinlim(
                torch.from_numpy(magnitude.T),
                window=torch.hann_window(n_fft),
                n_fft=n_fft,
                hop_length=hop,
                win_length=n_fft,
                power=1.0,
                n_iter=_ITERATIONS,
                momentum=_MOMENTUM,
                length=None,
                rand_init=True,
            )
        # torchaudio centres a frame on the start of its hop, and our mels on the middle.
        start = margin * hop - hop // 2
        return wave.numpy()[start : start + len(mel) * hop]
