"""Benchmarks of inference from Python. Baselines have random weights, which run as fast."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.plain_hiftnet import (
    Weights,
    plain_filter,
    published_network,
    write_random_checkpoint,
)
from benchmarks.timing import ROOT, Contender, race, speech
from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import import_extra
from espnet_cisbwe.inference.engine import ModelFacts
from espnet_cisbwe.inference.export import export_onnx
from espnet_cisbwe.io.files import read_json
from espnet_cisbwe.vocoder.hiftnet import HiFTNet, HiFTNetBfloat16, SmallHiFTNet
from espnet_cisbwe.vocoder.hiftnet_network import HARMONICS, HiFTNetNetwork
from espnet_cisbwe.vocoder.mel import Mel

HIFTNET_CONFIG = ROOT / "test/hiftnet_config.json"
# This is where the content of audio that was sampled at 4 kHz ends, in Hz.
CUTOFF_OF_4_KHZ = 1914


def _eager(network: Callable[..., Any], wave: np.ndarray, *others: Tensor) -> Callable[[], object]:
    """Return a function that runs `network` in plain torch, on `wave` as a batch of one."""
    return torch.inference_mode()(partial(network, torch.tensor(wave)[None], *others))


def _lavasr() -> torch.nn.Module:
    """Build the network of LavaSR, a fast bandwidth extender that is made of Vocos's parts."""
    import_extra("vocos", "benchmark")
    from vocos import feature_extractors, heads, models

    return torch.nn.Sequential(
        feature_extractors.MelSpectrogramFeatures(48000, 2048, 512, 80),
        models.VocosBackbone(80, 512, 1536, 8),
        heads.ISTFTHead(512, 2048, 512),
    ).eval()


def python_call(scratch: Path) -> None:
    """Time the bundled model against two other extenders, and on a tenfold longer input."""
    extender = BandwidthExtender.from_pretrained()
    lavasr = _lavasr()
    ap_bwe = GENERATORS.build("ap_bwe", {}, 48000).eval()
    # Short calls vary more, so they get more rounds.
    for seconds, lavasr_rounds, ap_bwe_rounds in ((2, 21, 21), (60, 7, 1)):
        wave = speech(seconds, 16000)
        upsampled = resample(wave, 16000, 48000)
        ours = {f"bundled model, 16 → 48 kHz, {seconds} s": partial(extender, wave, 16000)}
        race(ours | {"LavaSR's network": _eager(lavasr, upsampled)}, lavasr_rounds)
        race(ours | {"AP-BWE": _eager(ap_bwe, upsampled, torch.zeros(1))}, ap_bwe_rounds)

    by_length = {
        f"bundled model, {seconds} s": partial(extender, speech(seconds, 16000), 16000)
        for seconds in (60, 600)
    }
    race(by_length, rounds=7)


def streaming(scratch: Path) -> None:
    """Time a live stream on one thread against the duration of its audio."""
    stream = BandwidthExtender.from_pretrained(threads=1).stream(16000)
    blocks = speech(2, 16000).reshape(-1, 320)
    contenders: dict[str, Contender] = {
        "2 s in 20 ms blocks, one thread": lambda: [stream(block) for block in blocks],
        "real time": partial(time.sleep, 2),
    }
    race(contenders, rounds=3)


def exported_published_model(scratch: Path) -> None:
    """Time the published generator's ONNX exports against AP-BWE in plain torch."""
    generator = GENERATORS.build("cisbwe", {}, 16000).eval()
    ap_bwe = GENERATORS.build("ap_bwe", {}, 16000).eval()
    cutoffs = (CUTOFF_OF_4_KHZ, CUTOFF_OF_4_KHZ)
    facts = ModelFacts(16000, generator.hop, generator.look_ahead, causal=False, cutoffs=cutoffs)
    for kind in ("float32", "int8"):
        graph = scratch / f"{kind}.onnx"
        export_onnx(generator, facts, graph, int8=kind == "int8")
        exported = BandwidthExtender.from_pretrained(graph)
        for seconds in (2, 15):
            wave = speech(seconds, 16000)
            ours = partial(exported, wave, 16000, CUTOFF_OF_4_KHZ)
            theirs = _eager(ap_bwe, wave, torch.zeros(1))
            label = f"published generator, ONNX {kind}, {seconds} s"
            race({label: ours, "AP-BWE": theirs}, rounds=3)


def _plain_hiftnet(network: HiFTNetNetwork, weights: Weights, mel: Tensor) -> Tensor:
    """Vocode (frames, n_mels) with our pitch and source, and the authors' form of the filter."""
    noise = torch.randn(1, network.hop * len(mel), HARMONICS)
    source = network.source(network.pitch(mel[None]), noise)
    return plain_filter(weights, mel, network.source_spectrum(source)[0])


def hiftnet(scratch: Path) -> None:
    """Time both precisions of our HiFTNet, and the small one, against the plain form."""
    config = read_json(HIFTNET_CONFIG)
    weights = write_random_checkpoint(scratch, config)
    plain_network = published_network(config).eval().requires_grad_(False)
    vocoders = (
        HiFTNet(Mel(), str(scratch)),
        HiFTNetBfloat16(Mel(), str(scratch)),
        SmallHiFTNet(Mel()),
    )
    for seconds in (2, 10):
        mel = Mel()(speech(seconds, 22050))
        theirs = partial(_plain_hiftnet, plain_network, weights, torch.tensor(mel))
        for vocoder in vocoders:
            label = f"{type(vocoder).__name__}, {seconds} s"
            race(
                {label: partial(vocoder, mel), "the published size, plain eager": theirs}, rounds=3
            )
