"""HiFi-GAN's multi-period discriminator, which AP-BWE trains against."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from espnet_cisbwe.critics.base import Critic, Verdicts


class MPD(Critic):
    """Judges the waveform folded into rows of each of `periods` samples.

    Args:
        last_kernel: The height of the last convolution, which is 2 in ESPnet and 3 in AP-BWE.
        match_first_layer: Whether feature matching counts the first layer. AP-BWE's does not.
    """

    def __init__(
        self,
        periods: Sequence[int] = (2, 3, 5, 7, 11),
        max_channels: int = 1024,
        last_kernel: int = 2,
        match_first_layer: bool = True,
    ) -> None:
        super().__init__()
        self.first_matched = 0 if match_first_layer else 1
        # Imported late: it brings in most of ESPnet's TTS code.
        from espnet2.gan_tts.hifigan import HiFiGANMultiPeriodDiscriminator

        self.network = HiFiGANMultiPeriodDiscriminator(
            list(periods), {"max_downsample_channels": max_channels}
        )
        for stack in self.network.discriminators:
            last = stack.output_conv
            # ESPnet's own argument can give only even heights.
            if last.kernel_size[0] != last_kernel:
                padding = (last_kernel // 2, 0)
                last = nn.Conv2d(last.in_channels, 1, (last_kernel, 1), padding=padding)
                stack.output_conv = weight_norm(last)

    def features(self, wave: Tensor) -> list[Tensor]:
        return [wave[:, None]]

    def judge(self, features: list[Tensor]) -> Verdicts:
        return [layers[self.first_matched :] for layers in self.network(features[0])]
