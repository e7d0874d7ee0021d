"""HiFTNet (Li et al., 2023), frozen and seeded."""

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

_UNUSED = ("F0_model.detector", "F0_model.bilstm_detector")
# Frames at a time, and on either side. The filter sees under 20; the pitch LSTM, all.
_FILTER_WINDOW = 600, 24
_PITCH_WINDOW = 1500, 150


def _for_inference(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """Fold the weight norm, and make each 1-D convolution one pixel high."""
    state = {}
    for name, tensor in stored.items():
        if name.endswith("weight_v"):
            name = name.removesuffix("_v")
            tensor = stored[f"{name}_g"] * tensor / tensor.norm(dim=(1, 2), keepdim=True)
        if not name.startswith(_UNUSED) and not name.endswith("weight_g"):
            state[name] = tensor[:, :, None] if tensor.ndim == 3 else tensor
    return state


class HiFTNet(Vocoder):
    bfloat16 = False

    def __init__(self, mel: Mel, file: str | None = None, device: str = "cpu") -> None:
        files = HiFTNetFiles(file, mel)
        self.device, self.hop = device, mel.hop
        self.network = HiFTNetNetwork(files.config).eval().requires_grad_(False)
        load_strictly(self.network, _for_inference(files.state_dict()), files.path)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _noise(self, frames: slice) -> Tensor:
        """Seeded by frame, so that it does not depend on where chunks begin."""
        draws = [
            np.random.default_rng(frame).standard_normal((self.hop, HARMONICS), np.float32)
            for frame in range(frames.start, frames.stop)
        ]
        return torch.from_numpy(np.concatenate(draws)).to(self.device)

    def blocks(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        network, frames = self.network, torch.tensor(mel, device=self.device)
        windows = overlapping(len(mel), *_PITCH_WINDOW)
        f0 = torch.cat([network.F0_model(frames[seen])[kept] for seen, kept in windows])
        before = f0.double().cumsum(0) - f0
        for seen, kept in overlapping(len(mel), *_FILTER_WINDOW):
            source = network.source(f0[seen], self._noise(seen), before[seen.start])
            spectrum = network.source_spectrum(source)
            with torch.autocast(frames.device.type, torch.bfloat16, self.bfloat16):
                wave = network.filter(frames[seen], spectrum)
            yield wave[kept.start * self.hop : kept.stop * self.hop].cpu().numpy()


class HiFTNetBfloat16(HiFTNet):
    """The filter's convolutions in bfloat16: faster on hardware that has it, and less exact."""

    bfloat16 = True
