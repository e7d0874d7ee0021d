"""A generator run by torch, on any device."""

from typing import Any, cast

import numpy as np
import torch

from espnet_cisbwe.bwe.data.examples import build_degradation
from espnet_cisbwe.bwe.generators import GENERATORS, CausalGenerator, Generator
from espnet_cisbwe.bwe.generators.adaptive import AdaptiveCISBWE, Steering
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.controls import Controls
from espnet_cisbwe.inference.engine import (
    OVERLAPPING_CHUNK_SECONDS,
    WIDEBAND_FS,
    Engine,
    ModelFacts,
    Stepped,
)
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.layers.history import History

# torch pays more for each call than ONNX Runtime does, and a GPU more still.
_CAUSAL_CHUNK_SECONDS = 6.0
_GPU_CHUNK_SECONDS = 60.0


def torch_device(name: str) -> torch.device:
    """Return the device with this name, or say that it is not there."""
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise InputError(f"the device {name!r} is not available here; try cpu") from None


def load_generator(files: ModelFiles, wideband: bool = False) -> tuple[Generator, ModelFacts]:
    """Rebuild a model's generator, ready for inference.

    Args:
        wideband: Build it for WIDEBAND_FS, if its weights serve at any rate.
    """
    files.require_task("bwe")
    files.require_weights()
    config = files.config
    fs = config["fs"]
    if wideband and GENERATORS.find(config["generator"]).any_rate:
        fs = WIDEBAND_FS
    generator = GENERATORS.build(config["generator"], config.get("generator_conf"), fs)
    files.load_into(generator, "generator.")

    follows = False
    if isinstance(generator, AdaptiveCISBWE):
        if not generator.has_learnt_to_extend:
            raise InputError(f"{files.weights} has learnt only to listen; train its lattice too")
        follows = generator.listener.has_learnt
    degradation = build_degradation(config, train=True)
    facts = ModelFacts(
        fs=fs,
        hop=generator.hop,
        look_ahead=generator.look_ahead,
        causal=isinstance(generator, CausalGenerator),
        cutoffs=degradation.cutoffs,
        follows=follows,
        leaky=degradation.leaky,
    )
    return generator.eval(), facts


def uses_bfloat16(files: ModelFiles, device: str, precision: str | None) -> bool:
    """Whether a model is to run in bfloat16. Unless asked, it does so on a GPU if it trained so."""
    if precision is not None:
        return precision == "bfloat16"
    trained_so = bool((files.config.get("model_conf") or {}).get("bfloat16"))
    on_cuda = torch_device(device).type == "cuda"
    return trained_so and on_cuda and torch.cuda.is_bf16_supported(including_emulation=False)


class TorchEngine(Engine):
    """Runs the generator's own modules.

    Args:
        bfloat16: Run the network in bfloat16. Transforms stay in float32.
    """

    def __init__(
        self, generator: Generator, facts: ModelFacts, device: str = "cpu", bfloat16: bool = False
    ) -> None:
        self.bfloat16 = bfloat16
        self.device = torch_device(device)
        self.generator = generator.to(self.device)
        self.facts = facts
        on_gpu = self.device.type != "cpu"
        self.likes_batches = on_gpu and facts.causal
        if on_gpu:
            self.chunk_seconds = _GPU_CHUNK_SECONDS
        elif facts.causal:
            self.chunk_seconds = _CAUSAL_CHUNK_SECONDS
        else:
            self.chunk_seconds = OVERLAPPING_CHUNK_SECONDS

    @torch.inference_mode()
    def whole(self, wave: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        with self._precision():
            return self.generator(self._tensor(wave), self._tensor(cutoff)).wave.cpu().numpy()

    @torch.inference_mode()
    def step(self, wave: np.ndarray, controls: Controls, state: Any) -> Stepped:
        history = History(state)
        steering = Steering(*map(self._tensor, controls))
        with self._precision():
            if self.facts.follows:
                adaptive = cast(AdaptiveCISBWE, self.generator)
                extended, heard = adaptive.follow(self._tensor(wave), steering, history)
                return Stepped(extended.cpu().numpy(), history.kept, heard.cpu().numpy())
            causal = cast(CausalGenerator, self.generator)
            extended = causal.step(self._tensor(wave), steering.cutoff, history)
            return Stepped(extended.cpu().numpy(), history.kept)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.bfloat16)

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=self.device)
