"""HiFi-GAN's multi-period discriminator, which AP-BWE trains against."""

from collections.abc import Sequence

from torch import Tensor

from espnet_cisbwe.critics.base import Critic, Verdicts


class MPD(Critic):
    """Judges the waveform folded into rows of each of `periods` samples."""

    def __init__(self, periods: Sequence[int] = (2, 3, 5, 7, 11), max_channels: int = 1024) -> None:
        super().__init__()
        # Imported late: it brings in most of ESPnet's TTS code.
        from espnet2.gan_tts.hifigan import HiFiGANMultiPeriodDiscriminator

        self.network = HiFiGANMultiPeriodDiscriminator(
            list(periods), {"max_downsample_channels": max_channels}
        )

    def features(self, wave: Tensor) -> list[Tensor]:
        return [wave[:, None]]

    def judge(self, features: list[Tensor]) -> Verdicts:
        return self.network(features[0])
