"""What adversarial training asks of a critic."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from espnet_cisbwe.layers.precision import full_precision

# For each resolution, the output of each layer, of which the last is the score. ESPnet's
# discriminators answer in the same form.
Verdicts = list[list[Tensor]]

# The slope of every critic's LeakyReLU below zero, as in HiFi-GAN.
LEAK = 0.1
# The usual level of recorded speech, 26 dB below full scale.
REFERENCE_RMS = 0.05


class Critic(nn.Module, ABC):
    """Fixed features, which a training step computes once, and a network that judges them.

    Attributes:
        shares_statistics: Whether the network has BatchNorm. Real and generated audio must
            then be judged in one batch, or normalising would hide their difference.
    """

    shares_statistics = False

    @abstractmethod
    def features(self, wave: Tensor) -> list[Tensor]:
        """Turn (batch, samples) into one tensor (batch, ...) for each resolution."""

    @abstractmethod
    def judge(self, features: list[Tensor]) -> Verdicts:
        """Run the network on what `features` returned."""

    def forward(self, wave: Tensor) -> Verdicts:
        """Judge (batch, 1, samples), as ESPnet's discriminators do."""
        with full_precision(wave):
            features = self.features(wave[:, 0].float())
        return self.judge(features)


class LayerOutputs(nn.ModuleList):
    """Layers in sequence that return the output of each, for feature matching."""

    def forward(self, x: Tensor) -> list[Tensor]:
        outputs = []
        for layer in self:
            x = layer(x)
            outputs.append(x)
        return outputs


class StackedCritic(Critic):
    """A critic with one stack of layers for each resolution."""

    stacks: nn.ModuleList

    def judge(self, features: list[Tensor]) -> Verdicts:
        return [stack(x) for stack, x in zip(self.stacks, features, strict=True)]
