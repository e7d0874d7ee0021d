"""The HiFTNet vocoder (Li et al., 2023), with its authors' weights or those of our task."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from espnet_cisbwe.dsp.windows import overlapping
from espnet_cisbwe.io.model_files import SMALL_VOCODER
from espnet_cisbwe.vocoder.base import Vocoder
from espnet_cisbwe.vocoder.hiftnet_files import find_vocoder
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.networks import NETWORKS

# A long spectrogram is worked through in chunks, each with some context on either side.
_FILTER_FRAMES = 600
# The published pitch network has an LSTM, which sees without limit, so it is given much more.
_PITCH_FRAMES = 1500
_PITCH_CONTEXT_FRAMES = 150


class HiFTNet(Vocoder):
    """Estimates the pitch, makes a buzz at that pitch, and filters the buzz into speech.

    Its noise is seeded, so the same mels always give the same sound.

    Args:
        mel: The settings of the spectrograms, which must be those of the checkpoint.
        file: An experiment or an archive of the vocoder task, or the authors' zip, folder or
            `g_*` file. By default, their LJSpeech model is downloaded from Hugging Face.
        device: The name of a torch device.
    """

    bfloat16 = False

    def __init__(self, mel: Mel, file: str | None = None, device: str = "cpu") -> None:
        files = find_vocoder(file, mel)
        self.device = device
        self.hop = mel.hop
        self.network = NETWORKS.build(
            files.config["generator"], files.config["generator_conf"], mel
        )
        files.load_into(self.network, "generator.")
        self.network.eval().requires_grad_(False)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def blocks(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the sound of (frames, n_mels), one chunk at a time."""
        frames = torch.tensor(mel, device=self.device)
        f0 = self._pitch(frames)
        # The sum of the pitch before a chunk lets its buzz go on in phase with the last one's.
        earlier_f0 = f0.double().cumsum(0) - f0
        for seen, kept in overlapping(len(mel), _FILTER_FRAMES, self.network.context_frames):
            inputs = (frames[None, seen], f0[None, seen], self._noise(seen)[None])
            with torch.autocast(frames.device.type, torch.bfloat16, enabled=self.bfloat16):
                wave = self.network(*inputs, earlier_f0[seen.start])[0]
            yield wave[kept.start * self.hop : kept.stop * self.hop].cpu().numpy()

    def _pitch(self, mel: Tensor) -> Tensor:
        """Return the fundamental frequency of (frames, n_mels) in Hz, as (frames,)."""
        chunks = overlapping(len(mel), _PITCH_FRAMES, _PITCH_CONTEXT_FRAMES)
        return torch.cat([self.network.pitch(mel[None, seen])[0, kept] for seen, kept in chunks])

    def _noise(self, frames: slice) -> Tensor:
        """Return standard normal noise for these frames, (frames * hop, noise_channels).

        Each frame's number is its seed, so the noise does not depend on where chunks begin.
        """
        shape = (self.hop, self.network.noise_channels)
        draws = [
            np.random.default_rng(frame).standard_normal(shape, np.float32)
            for frame in range(frames.start, frames.stop)
        ]
        return torch.from_numpy(np.concatenate(draws)).to(self.device)


class SmallHiFTNet(HiFTNet):
    """HiFTNet with the weights that come with the package, unless `file` names others."""

    def __init__(self, mel: Mel, file: str | None = None, device: str = "cpu") -> None:
        super().__init__(mel, file or SMALL_VOCODER, device)


class HiFTNetBfloat16(HiFTNet):
    """HiFTNet with its filter in bfloat16: faster on hardware that has it, and less exact."""

    bfloat16 = True
