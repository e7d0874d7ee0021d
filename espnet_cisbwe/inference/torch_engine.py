"""A generator run by torch, on any device."""

from typing import Any, cast

import numpy as np
import torch

from espnet_cisbwe.bwe.examples import build_degradation
from espnet_cisbwe.bwe.generators import GENERATORS, CausalGenerator, Generator
from espnet_cisbwe.bwe.history import History
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.engine import Engine, ModelFacts
from espnet_cisbwe.io.model_files import ModelFiles, load_strictly


def torch_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise InputError(f"the device {name!r} is not available here; try cpu") from None


def load_generator(files: ModelFiles) -> tuple[Generator, ModelFacts]:
    files.require_task("bwe")
    state, config = files.state_dict("generator."), files.config
    generator = GENERATORS.build(config["generator"], config.get("generator_conf"), config["fs"])
    load_strictly(generator, state, files.weights)
    causal = isinstance(generator, CausalGenerator)
    cutoffs = build_degradation(config, train=True).cutoffs
    return generator.eval(), ModelFacts(
        config["fs"], generator.hop, generator.look_ahead, causal, cutoffs
    )


class TorchEngine(Engine):
    def __init__(self, generator: Generator, facts: ModelFacts, device: str = "cpu") -> None:
        self.device = torch_device(device)
        self.generator, self.facts = generator.to(self.device), facts
        self.chunk_seconds = 60.0 if self.device.type != "cpu" else 6.0 if facts.causal else 20.0
        self.likes_batches = self.device.type != "cpu" and facts.causal

    def _precision(self) -> torch.autocast:
        """bfloat16 for the network on a GPU that has it; transforms stay in float32."""
        reduced = self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        return torch.autocast("cuda" if reduced else "cpu", torch.bfloat16, reduced)

    def _tensors(self, wave: np.ndarray, cutoff: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.tensor(wave, device=self.device), torch.tensor(cutoff, device=self.device)

    @torch.inference_mode()
    def whole(self, wave: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        with self._precision():
            return self.generator(*self._tensors(wave, cutoff)).wave.cpu().numpy()

    @torch.inference_mode()
    def step(self, wave: np.ndarray, cutoff: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        history = History(state or ())
        with self._precision():
            extended = cast(CausalGenerator, self.generator).step(
                *self._tensors(wave, cutoff), history
            )
        return extended.cpu().numpy(), history.kept
