"""A vocoder with no weights. It sounds metallic, but needs no download."""

from collections.abc import Iterator

import numpy as np
import torch
from torchaudio.functional import griffinlim

from espnet_cisbwe.dsp.windows import overlapping
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.vocoder.base import Vocoder
from espnet_cisbwe.vocoder.mel import Mel

_CHUNK_FRAMES, _CONTEXT_FRAMES = 2000, 8


class GriffinLim(Vocoder):
    def __init__(self, mel: Mel, file: str | None = None, device: str = "cpu") -> None:
        if file:
            raise InputError(f"griffin_lim has no weights, and so no use for {file}")
        self.mel, self.unmix = mel, np.linalg.pinv(mel.filters).T

    def blocks(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        hop, tail = self.mel.hop, np.zeros(0, "f4")
        for seen, kept in overlapping(len(mel), _CHUNK_FRAMES, _CONTEXT_FRAMES):
            wave = self._invert(mel[seen])
            block = wave[kept.start * hop : kept.stop * hop]
            # Chunks settle on unrelated phases, so each fades in over the last one's end.
            fade = np.linspace(0, 1, len(tail), dtype="f4")
            block[: len(tail)] = fade * block[: len(tail)] + (1 - fade) * tail
            tail = wave[kept.stop * hop :][:hop]
            yield block

    def _invert(self, mel: np.ndarray) -> np.ndarray:
        n_fft, hop = self.mel.n_fft, self.mel.hop
        margin = n_fft // hop
        magnitude = np.pad(np.exp(mel) @ self.unmix, ((margin, margin), (0, 0)), "edge").clip(0)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            spectrogram, window = torch.from_numpy(magnitude.T), torch.hann_window(n_fft)
            wave = griffinlim(spectrogram, window, n_fft, hop, n_fft, 1.0, 32, 0.99, None, True)
        return wave.numpy()[margin * hop - hop // 2 :][: len(mel) * hop]
