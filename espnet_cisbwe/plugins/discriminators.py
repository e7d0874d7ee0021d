"""The chaos critics as a `discriminator_type` of VITS and JETS."""

from collections.abc import Mapping
from typing import Any

from espnet2.gan_tts.hifigan import HiFiGANMultiScaleMultiPeriodDiscriminator
from torch import Tensor, nn

from espnet_cisbwe.bwe.critics import CRITICS
from espnet_cisbwe.bwe.critics.base import Verdicts


class ChaosDiscriminator(nn.Module):
    """MRLD and MSDFA, without BatchNorm: ESPnet's TTS models judge real and generated
    audio in separate batches, and it would normalise their difference away."""

    def __init__(
        self, mrld: Mapping[str, Any] | None = None, msdfa: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.critics = nn.ModuleList(
            CRITICS.build(name, {"batch_norm": False, **(conf or {})})
            for name, conf in (("mrld", mrld), ("msdfa", msdfa))
        )

    def forward(self, wave: Tensor) -> Verdicts:
        """Judge (batch, 1, samples)."""
        return [layers for critic in self.critics for layers in critic(wave)]


class ChaosAndHiFiGANDiscriminator(ChaosDiscriminator):
    """The chaos critics beside ESPnet's default discriminator, which gets the other keys."""

    def __init__(
        self,
        mrld: Mapping[str, Any] | None = None,
        msdfa: Mapping[str, Any] | None = None,
        **hifigan: Any,
    ) -> None:
        super().__init__(mrld, msdfa)
        self.critics.append(HiFiGANMultiScaleMultiPeriodDiscriminator(**hifigan))


DISCRIMINATORS = {"chaos": ChaosDiscriminator, "chaos_and_hifigan": ChaosAndHiFiGANDiscriminator}
