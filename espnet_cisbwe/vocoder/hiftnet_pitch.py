"""HiFTNet's pitch estimator. Its names and default sizes are those of the published checkpoints."""

from collections.abc import Sequence

from torch import Tensor, nn

# Three blocks halve the frequency axis, and the last pooling quarters it.
_MELS_A_BAND = 32
# The output is in Hz, so an untrained one would need thousands of steps to climb to a voice.
_FIRST_HZ = 100.0


def _two_convolutions(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.01, inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
    )


def _pool_frequency(channels: int, factor: int) -> nn.Sequential:
    """Build layers that shrink the frequency axis by `factor`, and leave the time axis."""
    return nn.Sequential(
        nn.BatchNorm2d(channels), nn.LeakyReLU(0.01, inplace=True), nn.MaxPool2d((1, factor))
    )


class _Block(nn.Module):
    """Halves the frequency axis, and applies two convolutions with a shortcut round them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.pre_conv = _pool_frequency(inputs, 2)
        self.conv = _two_convolutions(inputs, outputs)
        self.conv1by1 = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = self.pre_conv(x)
        return self.conv(x) + self.conv1by1(x)


class PitchNetwork(nn.Module):
    """Convolutions reduce every 32 mels of a frame to one band, and an LSTM reads those in time.

    Args:
        channels: The widths of the four stages of convolutions. The LSTM has the last of them.
    """

    def __init__(self, n_mels: int, channels: Sequence[int]) -> None:
        super().__init__()
        if n_mels < _MELS_A_BAND:
            raise ValueError(f"its pitch network needs at least {_MELS_A_BAND} mels")
        first, second, third, last = channels
        self.conv_block = _two_convolutions(1, first)
        self.res_block1 = _Block(first, second)
        self.res_block2 = _Block(second, third)
        self.res_block3 = _Block(third, last)
        self.pool_block = _pool_frequency(last, 4)
        features = last * (n_mels // _MELS_A_BAND)
        self.bilstm_classifier = nn.LSTM(features, last, batch_first=True, bidirectional=True)
        self.classifier = nn.Linear(2 * last, 1)
        nn.init.constant_(self.classifier.bias, _FIRST_HZ)
        nn.init.normal_(self.classifier.weight, std=_FIRST_HZ / (2 * last) ** 0.5)

    def forward(self, mel: Tensor) -> Tensor:
        """Estimate the pitch of (batch, frames, n_mels) in Hz, as (batch, frames)."""
        x = self.conv_block(mel[:, None])
        for block in (self.res_block1, self.res_block2, self.res_block3, self.pool_block):
            x = block(x)
        # (batch, channels, frames, bands) becomes (batch, frames, channels * bands).
        features = x.transpose(1, 2).flatten(2)
        hidden, _ = self.bilstm_classifier(features)
        return self.classifier(hidden)[..., 0].abs()
