"""HiFTNet's pitch estimator. Its names and sizes are those of the published checkpoints."""

from torch import Tensor, nn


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
    """Convolutions reduce each frame's 80 mels to two bands, and an LSTM reads those in time."""

    def __init__(self) -> None:
        super().__init__()
        self.conv_block = _two_convolutions(1, 64)
        self.res_block1 = _Block(64, 128)
        self.res_block2 = _Block(128, 192)
        self.res_block3 = _Block(192, 256)
        self.pool_block = _pool_frequency(256, 4)
        self.bilstm_classifier = nn.LSTM(512, 256, bidirectional=True)
        self.classifier = nn.Linear(512, 1)

    def forward(self, mel: Tensor) -> Tensor:
        """Estimate the fundamental frequency of (frames, 80) in Hz, as (frames,)."""
        x = self.conv_block(mel[None, None])
        for block in (self.res_block1, self.res_block2, self.res_block3, self.pool_block):
            x = block(x)
        # (1, channels, frames, bands) becomes (frames, channels * bands).
        features = x[0].transpose(0, 1).flatten(1)
        hidden, _ = self.bilstm_classifier(features)
        return self.classifier(hidden)[:, 0].abs()
