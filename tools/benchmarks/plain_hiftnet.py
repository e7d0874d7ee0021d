"""HiFTNet's filter as its authors run it, with 1-D convolutions and Snake as it is written.

It is the baseline for our faster form, and the tests check that the two agree.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.vocoder.hiftnet_files import translate_config
from espnet_cisbwe.vocoder.hiftnet_network import HiFTNetNetwork
from espnet_cisbwe.vocoder.mel import Mel

Weights = dict[str, Tensor]


def published_network(config: Config) -> HiFTNetNetwork:
    """Build the network of the authors' config.json, with random weights."""
    ours = translate_config(config, "the benchmark")
    return HiFTNetNetwork(Mel.from_config(ours), **ours["generator_conf"])


def write_random_checkpoint(folder: Path, config: Config) -> Weights:
    """Write a checkpoint of random weights in the authors' format, and return the weights.

    The file splits each of the filter's kernels into a direction and a length, as the authors'
    weight normalisation does. The returned kernels are whole.
    """
    weights = {}
    stored = {}
    for name, tensor in published_network(config).state_dict().items():
        if tensor.ndim == 4 and not name.startswith("F0_model"):
            tensor = tensor[:, :, 0]
        if ".alpha" in name:
            tensor = 0.5 + torch.rand_like(tensor)
        weights[name] = tensor
        if tensor.ndim == 3 and name.endswith("weight"):
            stored[f"{name}_g"] = tensor.flatten(1).norm(dim=1)[:, None, None]
            stored[f"{name}_v"] = 3 * tensor  # A direction may have any length.
        else:
            stored[name] = tensor
    (folder / "config.json").write_text(json.dumps(config))
    torch.save({"generator": stored}, folder / "g_00000002")
    return weights


def plain_filter(weights: Weights, mel: Tensor, source_spectrum: Tensor) -> Tensor:
    """Compute `HiFTNetNetwork.filter` for the published layout: two upsamplings by eight."""
    x = _conv(weights, "conv_pre", mel.T[None], padding="same")
    source_strides = [{"stride": 8, "padding": 4}, {}]
    for stage in range(2):
        x = F.conv_transpose1d(
            F.leaky_relu(x, 0.1),
            weights[f"ups.{stage}.weight"],
            weights[f"ups.{stage}.bias"],
            stride=8,
            padding=4,
        )
        if stage == 1:
            x = F.pad(x, (1, 0), "reflect")
        source = _conv(
            weights, f"noise_convs.{stage}", source_spectrum[None], **source_strides[stage]
        )
        x = x + _block(weights, f"noise_res.{stage}", source)
        branches = [_block(weights, f"resblocks.{3 * stage + index}", x) for index in range(3)]
        x = (branches[0] + branches[1] + branches[2]) / 3
    log_magnitude, angle = _conv(weights, "conv_post", F.leaky_relu(x), padding="same")[0].chunk(2)
    spectrum = torch.polar(log_magnitude.exp(), angle.sin())
    return torch.istft(spectrum, 16, 4, window=torch.hann_window(16))


def _conv(weights: Weights, name: str, x: Tensor, **options: Any) -> Tensor:
    return F.conv1d(x, weights[f"{name}.weight"], weights[f"{name}.bias"], **options)


def _snake(x: Tensor, alpha: Tensor) -> Tensor:
    return x + (1 / alpha) * torch.sin(alpha * x) ** 2


def _block(weights: Weights, name: str, x: Tensor) -> Tensor:
    for index, dilation in enumerate((1, 3, 5)):
        y = _snake(x, weights[f"{name}.alpha1.{index}"])
        y = _conv(weights, f"{name}.convs1.{index}", y, padding="same", dilation=dilation)
        y = _snake(y, weights[f"{name}.alpha2.{index}"])
        x = x + _conv(weights, f"{name}.convs2.{index}", y, padding="same")
    return x
