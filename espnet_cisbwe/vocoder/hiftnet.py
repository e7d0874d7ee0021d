"""The HiFTNet vocoder (Li et al., 2023), run with its authors' weights."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from espnet_cisbwe.dsp.windows import overlapping
from espnet_cisbwe.io.model_files import load_strictly
from espnet_cisbwe.vocoder.base import Vocoder
from espnet_cisbwe.vocoder.hiftnet_files import HiFTNetFiles
from espnet_cisbwe.vocoder.hiftnet_network import HARMONICS, HiFTNetNetwork
from espnet_cisbwe.vocoder.mel import Mel

# The checkpoints hold a voicing detector, which the vocoder never runs.
_UNUSED_TENSORS = ("F0_model.detector", "F0_model.bilstm_detector")

# A long spectrogram is worked through in chunks, each with some context on either side.
# The filter sees fewer than 20 frames each way, so more context would not change its output.
_FILTER_FRAMES = 600
_FILTER_CONTEXT_FRAMES = 24
# The pitch network has an LSTM, which sees without limit, so it is given much more.
_PITCH_FRAMES = 1500
_PITCH_CONTEXT_FRAMES = 150


def _convert_checkpoint(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """Turn the authors' tensors into those of `HiFTNetNetwork`."""
    state = {}
    for name, tensor in stored.items():
        if name.startswith(_UNUSED_TENSORS) or name.endswith("weight_g"):
            continue
        # Weight normalisation stores a weight as a direction, `_v`, and a length, `_g`.
        if name.endswith("weight_v"):
            name = name.removesuffix("_v")
            tensor = stored[f"{name}_g"] * tensor / tensor.norm(dim=(1, 2), keepdim=True)
        # Their 1-D convolutions are 2-D ones here, one pixel high.
        if tensor.ndim == 3:
            tensor = tensor[:, :, None]
        state[name] = tensor
    return state


class HiFTNet(Vocoder):
    """Estimates the pitch, makes a buzz at that pitch, and filters the buzz into speech.

    Its noise is seeded, so the same mels always give the same sound.

    Args:
        mel: The settings of the spectrograms, which must be those of the checkpoint.
        file: The authors' zip, folder or `g_*` file. By default, their LJSpeech model is
            downloaded from Hugging Face.
        device: The name of a torch device.
    """

    bfloat16 = False

    def __init__(self, mel: Mel, file: str | None = None, device: str = "cpu") -> None:
        files = HiFTNetFiles(file, mel)
        self.device = device
        self.hop = mel.hop
        self.network = HiFTNetNetwork(files.config).eval().requires_grad_(False)
        load_strictly(self.network, _convert_checkpoint(files.state_dict()), files.path)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def blocks(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the sound of (frames, n_mels), one chunk at a time."""
        frames = torch.tensor(mel, device=self.device)
        f0 = self._pitch(frames)
        # The sum of the pitch before a chunk lets its buzz go on in phase with the last one's.
        earlier_f0 = f0.double().cumsum(0) - f0
        for seen, kept in overlapping(len(mel), _FILTER_FRAMES, _FILTER_CONTEXT_FRAMES):
            source = self.network.source(f0[seen], self._noise(seen), earlier_f0[seen.start])
            spectrum = self.network.source_spectrum(source)
            with torch.autocast(frames.device.type, torch.bfloat16, enabled=self.bfloat16):
                wave = self.network.filter(frames[seen], spectrum)
            yield wave[kept.start * self.hop : kept.stop * self.hop].cpu().numpy()

    def _pitch(self, mel: Tensor) -> Tensor:
        """Return the fundamental frequency of (frames, n_mels) in Hz, as (frames,)."""
        chunks = overlapping(len(mel), _PITCH_FRAMES, _PITCH_CONTEXT_FRAMES)
        return torch.cat([self.network.F0_model(mel[seen])[kept] for seen, kept in chunks])

    def _noise(self, frames: slice) -> Tensor:
        """Return standard normal noise for these frames, (frames * hop, HARMONICS).

        Each frame's number is its seed, so the noise does not depend on where chunks begin.
        """
        draws = [
            np.random.default_rng(frame).standard_normal((self.hop, HARMONICS), np.float32)
            for frame in range(frames.start, frames.stop)
        ]
        return torch.from_numpy(np.concatenate(draws)).to(self.device)


class HiFTNetBfloat16(HiFTNet):
    """HiFTNet with its filter in bfloat16: faster on hardware that has it, and less exact."""

    bfloat16 = True
