"""Inference from Python. Baselines have random weights, which do not change their speed."""

import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.timing import ROOT, race, speech
from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import import_extra
from espnet_cisbwe.inference.engine import ModelFacts
from espnet_cisbwe.inference.export import export_onnx
from espnet_cisbwe.io.files import read_json
from espnet_cisbwe.vocoder import hiftnet as fast
from espnet_cisbwe.vocoder.hiftnet_network import HiFTNetNetwork
from espnet_cisbwe.vocoder.mel import Mel


def _eager(network: Callable[..., Any], wave: np.ndarray, *others: Tensor) -> Callable[[], object]:
    return torch.inference_mode()(partial(network, torch.tensor(wave)[None], *others))


def _lavasr() -> torch.nn.Module:
    import_extra("vocos", "benchmark")
    from vocos import feature_extractors, heads, models

    return torch.nn.Sequential(
        feature_extractors.MelSpectrogramFeatures(48000, 2048, 512, 80),
        models.VocosBackbone(80, 512, 1536, 8),
        heads.ISTFTHead(512, 2048, 512),
    ).eval()


def python_call(scratch: Path) -> None:
    extender, lavasr = BandwidthExtender.from_pretrained(), _lavasr()
    ap_bwe = GENERATORS.build("ap_bwe", {}, 48000).eval()
    for seconds in 2, 60:
        wave = speech(seconds, 16000)
        wide = resample(wave, 16000, 48000)
        ours = {f"bundled model, 16 → 48 kHz, {seconds} s": partial(extender, wave, 16000)}
        race(ours | {"LavaSR's network": _eager(lavasr, wide)}, 21 if seconds == 2 else 7)
        race(ours | {"AP-BWE": _eager(ap_bwe, wide, torch.zeros(1))}, 21 if seconds == 2 else 1)
    race(
        {f"bundled model, {n} s": partial(extender, speech(n, 16000), 16000) for n in (60, 600)}, 7
    )


def streaming(scratch: Path) -> None:
    extender, wave = BandwidthExtender.from_pretrained(threads=1), speech(2, 16000)
    stream = extender.stream(16000)
    race(
        {
            "2 s in 20 ms blocks, one thread": lambda: [stream(x) for x in wave.reshape(-1, 320)],
            "real time": partial(time.sleep, 2),
        },
        3,
    )


def exported_published_model(scratch: Path) -> None:
    ours, ap_bwe = (GENERATORS.build(name, {}, 16000).eval() for name in ("cisbwe", "ap_bwe"))
    facts = ModelFacts(16000, ours.hop, ours.look_ahead, False, (1914, 1914))
    for kind in "float32", "int8":
        export_onnx(ours, facts, scratch / f"{kind}.onnx", int8=kind == "int8")
        exported = BandwidthExtender.from_pretrained(scratch / f"{kind}.onnx")
        for seconds in 2, 15:
            wave = speech(seconds, 16000)
            race(
                {
                    f"published generator, ONNX {kind}, {seconds} s": partial(
                        exported, wave, 16000, 1914
                    ),
                    "AP-BWE": _eager(ap_bwe, wave, torch.zeros(1)),
                },
                3,
            )


def _plain_hiftnet(network: Any, mel: Tensor) -> Tensor:
    """The same network as its authors run it: 1-D convolutions, and Snake as written."""

    def conv(layer: Any, x: Tensor) -> Tensor:
        return F.conv1d(
            x,
            layer.weight[:, :, 0],
            layer.bias,
            layer.stride[1],
            layer.padding[1],
            layer.dilation[1],
        )

    def block(layers: Any, x: Tensor) -> Tensor:
        for i in range(3):
            y = x
            for alpha, layer in (
                (layers.alpha1[i], layers.convs1[i]),
                (layers.alpha2[i], layers.convs2[i]),
            ):
                y = conv(layer, y + (1 / alpha[..., 0]) * torch.sin(alpha[..., 0] * y) ** 2)
            x = x + y
        return x

    source = network.source(network.F0_model(mel), torch.randn(256 * len(mel), 9))
    spectrum, x = network.source_spectrum(source)[None], conv(network.conv_pre, mel.T[None])
    for i, up in enumerate(network.ups):
        x = F.conv_transpose1d(F.leaky_relu(x, 0.1), up.weight[:, :, 0], up.bias, 8, 4)
        x = F.pad(x, (i, 0), "reflect") + block(
            network.noise_res[i], conv(network.noise_convs[i], spectrum)
        )
        first, second, third = (block(network.resblocks[3 * i + j], x) for j in range(3))
        x = (first + second + third) / 3
    magnitude, angle = conv(network.conv_post, F.leaky_relu(x))[0].chunk(2)
    return torch.istft(torch.polar(magnitude.exp(), angle.sin()), 16, 4, window=network.window)


def write_hiftnet(folder: Path) -> HiFTNetNetwork:
    """A checkpoint with random weights, and its network."""
    config = Path(shutil.copy(ROOT / "test/hiftnet_config.json", folder / "config.json"))
    network = HiFTNetNetwork(read_json(config)).eval().requires_grad_(False)
    state = {
        k: v[:, :, 0] if v.ndim == 4 and "F0" not in k else v
        for k, v in network.state_dict().items()
    }
    torch.save({"generator": state}, folder / "g_0")
    return network


def hiftnet(scratch: Path) -> None:
    plain = write_hiftnet(scratch)
    for seconds in 2, 10:
        mel = Mel()(speech(seconds, 22050))
        theirs = partial(_plain_hiftnet, plain, torch.tensor(mel))
        for kind in fast.HiFTNet, fast.HiFTNetBfloat16:
            ours = partial(kind(Mel(), str(scratch)), mel)
            race({f"{kind.__name__}, {seconds} s": ours, "its plain eager form": theirs}, 3)
