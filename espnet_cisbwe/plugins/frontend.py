"""A frontend that extends narrowband audio ahead of ESPnet's default frontend."""

from collections.abc import Callable, Mapping
from typing import Any

import humanfriendly
import torch
from espnet2.asr.frontend.abs_frontend import AbsFrontend
from espnet2.asr.frontend.default import DefaultFrontend
from torch import Tensor

from espnet_cisbwe.bwe.data.examples import build_degradation
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.bwe.generators.adaptive import AdaptiveCISBWE
from espnet_cisbwe.dsp.bandwidth import FULL_SHARE
from espnet_cisbwe.dsp.resample import PASSBAND
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.migrations import frontend_from_format_1, migrate
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.layers.resampler import Resampler
from espnet_cisbwe.registry import call_with_conf, default_arguments
from espnet_cisbwe.tasks.resolving import fill_choice, fill_defaults, fill_section

FRONTEND_NAME = "cisbwe"
# The keys of a model's config that are enough to rebuild its generator.
_DESCRIBING_KEYS = ("task", "format_version", "fs", "generator", "generator_conf")
# The arguments of ESPnet's default frontend that count samples.
_LENGTH_KEYS = ("n_fft", "win_length", "hop_length")


class ExtendingFrontend(AbsFrontend):
    """Extends the bandwidth of a batch of audio, and then makes its log-mel features.

    Args:
        fs: The sampling rate of the recipe's audio. Stock recipes set it.
        output_fs: The rate at which features are made.
        cutoff: Where the audio's content ends, in Hz. By default, just below half of `fs`.
        model: The extender to start from, as for `BandwidthExtender`.
        freeze: False trains the extender together with the recogniser.
        features_conf: Arguments of ESPnet's `DefaultFrontend`.
        extender: The extender's architecture, which training writes into config.yaml. With
            it, the weights come from the recogniser's checkpoint, and `model` may be gone.
        stock_conf: The arguments of `DefaultFrontend` as a stock config has them, with lengths
            in samples at `fs`. Frames then last as long, and are as many, as without extension.
    """

    def __init__(
        self,
        fs: int | str = 8000,
        output_fs: int = 16000,
        cutoff: float | None = None,
        model: str | None = None,
        freeze: bool = True,
        features_conf: Mapping[str, Any] | None = None,
        extender: Config | None = None,
        **stock_conf: Any,
    ) -> None:
        super().__init__()
        self.fs = humanfriendly.parse_size(fs) if isinstance(fs, str) else fs
        self.output_fs = output_fs
        self.freeze = freeze
        self.cutoff = min(cutoff or self.fs, PASSBAND * self.fs / 2)
        if self.cutoff > FULL_SHARE * output_fs / 2:
            raise InputError(
                f"frontend cisbwe: audio at {self.fs} Hz already fills output_fs, {output_fs}; "
                "set cutoff to where its content ends, or raise output_fs"
            )

        self._model = model
        self._awaits_checkpoint = extender is not None
        if extender is None:
            files = find_model(model)
            files.require_task("bwe")
            files.require_weights()
            self.extender = _describe(files.config)
        else:
            self.extender = _describe(migrate(extender, "frontend_conf's extender"))

        model_fs = self.extender["fs"]
        self.generator = GENERATORS.build(
            self.extender["generator"], self.extender["generator_conf"], model_fs
        )
        self.generator.eval().requires_grad_(not freeze)
        if isinstance(self.generator, AdaptiveCISBWE):
            # The cut-off is given here, so the listener is never run and has no gradient.
            self.generator.listener.requires_grad_(False)
        self.reload_pretrained_parameters()
        self.to_model = Resampler(self.fs, model_fs, self.extender.get("leaky", False))
        self.from_model = Resampler(model_fs, output_fs)
        conf = {**_at_output_rate(stock_conf, self.fs, output_fs), **(features_conf or {})}
        self.features = call_with_conf(DefaultFrontend, "frontend_conf", output_fs, **conf)

    def output_size(self) -> int:
        """Return the number of features in a frame."""
        return self.features.output_size()

    def reload_pretrained_parameters(self) -> None:
        """Reset the extender's weights. ESPnet calls this after a config's `init:`."""
        if not self._awaits_checkpoint:
            self._load_starting_model()
            return
        # ESPnet loads checkpoints without checking that they are whole. NaN lets the first
        # forward pass see whether the weights came, so that random ones are never used.
        for parameter in self.generator.parameters():
            parameter.data.fill_(torch.nan)

    def _load_starting_model(self) -> None:
        files = find_model(self._model)
        files.require_task("bwe")
        if _describe(files.config) != self.extender:
            raise InputError(
                f"frontend cisbwe: {files.weights} is not the extender that frontend_conf "
                "describes; load the recogniser's checkpoint, or remove the key `extender`"
            )
        files.load_into(self.generator, "generator.")

    def train(self, mode: bool = True) -> "ExtendingFrontend":
        """Set the training mode. A frozen extender stays in evaluation mode."""
        super().train(mode)
        self.generator.train(mode and not self.freeze)
        return self

    def forward(self, input: Tensor, input_lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Make the features of a padded batch.

        Args:
            input: Audio at `fs`, (batch, samples).
            input_lengths: The samples in each row, (batch,).

        Returns:
            The features, (batch, frames, mels), and the frames in each row, (batch,).
        """
        if self._awaits_checkpoint:
            # No checkpoint comes when a saved config is used to begin a new training.
            if any(parameter.isnan().all() for parameter in self.generator.parameters()):
                self._load_starting_model()
            self._awaits_checkpoint = False

        wave = self.to_model(input.float())
        cutoffs = wave.new_full((len(wave),), self.cutoff)
        wave = self.from_model(self.generator(wave, cutoffs).wave)

        # The extender and the filters ring on into the padding, which must be silent.
        lengths = input_lengths * self.output_fs // self.fs
        time = torch.arange(wave.shape[1], device=wave.device)
        wave = wave * (time < lengths[:, None].to(wave.device))
        return self.features(wave[:, : int(lengths.max())], lengths)


def _at_output_rate(stock_conf: Config, fs: int, output_fs: int) -> Config:
    """Restate a stock config's lengths in samples at `output_fs`, those that it leaves out too."""
    if not stock_conf:
        return {}
    defaults = default_arguments(DefaultFrontend)
    conf = dict(stock_conf)
    for key in _LENGTH_KEYS:
        length = conf.get(key, defaults[key])
        if isinstance(length, int):
            conf[key] = round(length * output_fs / fs)
    return conf


def _describe(config: Config) -> Config:
    """Return the part of a model's config that rebuilds its generator, with every argument."""
    description = {key: config.get(key) for key in _DESCRIBING_KEYS}
    fill_choice(description, "generator", GENERATORS)
    if config.get("leaky") or (config.get("degradation") and build_degradation(config, True).leaky):
        description["leaky"] = True
    return description


def resolve_frontend(config: Config, resumed: Config | None) -> None:
    """Complete the `frontend_conf` of a training that uses our frontend."""
    if config.get("frontend") != FRONTEND_NAME:
        return
    if resumed and resumed.get("frontend") == FRONTEND_NAME:
        fill_section(config, "frontend_conf", frontend_from_format_1(resumed["frontend_conf"]))
    fill_defaults(config, "frontend_conf", ExtendingFrontend)


def build_recogniser(config: Config, build: Callable[[], Any]) -> Any:
    """Build a task's model, and record its extender's architecture in `config`."""
    if config.get("frontend") != FRONTEND_NAME:
        return build()
    # Only the config of a training, under way or saved, has ESPnet's version in it.
    if "version" in config:
        config["frontend_conf"] = frontend_from_format_1(config["frontend_conf"])
    model = build()
    for part in model.modules():
        if isinstance(part, ExtendingFrontend):
            config["frontend_conf"]["extender"] = part.extender
    return model
