"""The chaos critics as a `discriminator_type` of ESPnet's VITS and JETS."""

import inspect
import logging
from collections.abc import Mapping
from typing import Any

from espnet2.gan_tts.hifigan import HiFiGANMultiScaleMultiPeriodDiscriminator
from torch import Tensor, nn

from espnet_cisbwe.critics import CRITICS
from espnet_cisbwe.critics.base import Verdicts
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.migrations import tts_critic_from_format_1
from espnet_cisbwe.registry import call_with_conf, default_arguments
from espnet_cisbwe.tasks.resolving import fill_defaults, fill_section

# ESPnet's TTS models judge real and generated audio in separate batches, so BatchNorm
# would normalise the difference between them away.
_TTS_DEFAULTS = {"batch_norm": False}


class ChaosDiscriminator(nn.Module):
    """The two chaos critics, which judge how a waveform diverges and how it fluctuates.

    Args:
        mrld: Arguments of the Lyapunov exponent critic.
        msdfa: Arguments of the detrended fluctuation critic.
        hifigan: Arguments of ESPnet's default discriminator, which a stock config has and its
            models pass even unasked. They are not used.
    """

    def __init__(
        self,
        mrld: Mapping[str, Any] | None = None,
        msdfa: Mapping[str, Any] | None = None,
        **hifigan: Any,
    ) -> None:
        super().__init__()
        known = inspect.signature(HiFiGANMultiScaleMultiPeriodDiscriminator).parameters
        for key in hifigan:
            if key not in known:
                raise InputError(f"discriminator_params: unknown key {key}; ours are mrld, msdfa")
        if hifigan:
            logging.info(f"The chaos critics have no use for {', '.join(hifigan)}.")
        self.critics = nn.ModuleList()
        for name, conf in (("mrld", mrld), ("msdfa", msdfa)):
            self.critics.append(CRITICS.build(name, {**_TTS_DEFAULTS, **(conf or {})}))

    def forward(self, wave: Tensor) -> Verdicts:
        """Judge (batch, 1, samples), and return the layer outputs of every sub-critic."""
        return [layers for critic in self.critics for layers in critic(wave)]


class ChaosAndHiFiGANDiscriminator(ChaosDiscriminator):
    """The chaos critics beside ESPnet's default discriminator, which gets the other arguments."""

    def __init__(
        self,
        mrld: Mapping[str, Any] | None = None,
        msdfa: Mapping[str, Any] | None = None,
        **hifigan: Any,
    ) -> None:
        super().__init__(mrld, msdfa)
        self.critics.append(
            call_with_conf(
                HiFiGANMultiScaleMultiPeriodDiscriminator, "discriminator_params", **hifigan
            )
        )


DISCRIMINATORS = {"chaos": ChaosDiscriminator, "chaos_and_hifigan": ChaosAndHiFiGANDiscriminator}


def resolve_discriminator(config: Config, resumed: Config | None) -> None:
    """Complete the `discriminator_params` of a TTS training that uses the chaos critics."""
    parameters = _our_parameters(config)
    if parameters is None:
        return
    earlier = _our_parameters(resumed or {})
    for name in ("mrld", "msdfa"):
        if earlier is not None:
            fill_section(parameters, name, tts_critic_from_format_1(name, earlier.get(name)))
        fill_section(parameters, name, _TTS_DEFAULTS)
        fill_defaults(parameters, name, CRITICS.find(name))


def _our_parameters(config: Config) -> Config | None:
    """Return a TTS config's `discriminator_params`, if they are those of one of our classes.

    If the config has none, it is given the model's own default.
    """
    tts_conf = config.get("tts_conf") or {}
    if tts_conf.get("discriminator_type") not in DISCRIMINATORS:
        return None
    if "discriminator_params" not in tts_conf:
        from espnet2.tasks.gan_tts import tts_choices

        defaults = default_arguments(tts_choices.get_class(config["tts"]))
        tts_conf["discriminator_params"] = defaults["discriminator_params"]
    return tts_conf["discriminator_params"]
