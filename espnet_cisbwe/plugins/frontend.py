"""An ASR frontend that extends narrowband audio ahead of ESPnet's default one."""

from collections.abc import Mapping
from typing import Any

import humanfriendly
import torch
from espnet2.asr.frontend.abs_frontend import AbsFrontend
from espnet2.asr.frontend.default import DefaultFrontend
from torch import Tensor

from espnet_cisbwe.bwe.resampler import Resampler
from espnet_cisbwe.dsp.resample import PASSBAND
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.torch_engine import load_generator
from espnet_cisbwe.io.model_files import find_model


class ExtendingFrontend(AbsFrontend):
    """Args:
    fs: The rate of the recipe's audio. Stock recipes set it.
    output_fs: The rate at which features are made.
    cutoff: Where the audio's content ends, in Hz; by default, where its rate does.
    model: As for `BandwidthExtender`.
    freeze: False trains the extender together with the recogniser.
    features_conf: Arguments of ESPnet's DefaultFrontend.
    """

    def __init__(
        self,
        fs: int | str = 8000,
        output_fs: int = 16000,
        cutoff: float | None = None,
        model: str | None = None,
        freeze: bool = True,
        features_conf: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.fs = humanfriendly.parse_size(fs) if isinstance(fs, str) else fs
        self.output_fs, self.freeze = output_fs, freeze
        self.cutoff = min(cutoff or self.fs, PASSBAND * self.fs / 2)
        if self.cutoff > 0.9 * output_fs / 2:
            raise InputError(
                f"frontend cisbwe: audio at {self.fs} Hz already fills output_fs, {output_fs}; "
                "set cutoff to where its content ends, or raise output_fs"
            )
        self._files = find_model(model)
        self.generator, facts = load_generator(self._files)
        self.generator.requires_grad_(not freeze)
        self.to_model, self.from_model = (
            Resampler(self.fs, facts.fs),
            Resampler(facts.fs, output_fs),
        )
        self.features = DefaultFrontend(fs=output_fs, **(features_conf or {}))

    def output_size(self) -> int:
        return self.features.output_size()

    def reload_pretrained_parameters(self) -> None:
        """ESPnet calls this after a config's `init:` has overwritten every weight."""
        self._files.load_into(self.generator, "generator.")

    def train(self, mode: bool = True) -> "ExtendingFrontend":
        super().train(mode)
        self.generator.train(mode and not self.freeze)
        return self

    def forward(self, input: Tensor, input_lengths: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, samples) and lengths -> features (batch, frames, mels) and lengths."""
        wave = self.to_model(input.float())
        wave = self.generator(wave, wave.new_full((len(wave),), self.cutoff)).wave
        wave, lengths = self.from_model(wave), input_lengths * self.output_fs // self.fs
        inside = torch.arange(wave.shape[1], device=wave.device) < lengths[:, None].to(wave.device)
        return self.features((wave * inside)[:, : int(lengths.max())], lengths)
