"""The base class of the networks that `HiFTNet` runs and the vocoder task trains."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class VocoderNetwork(nn.Module, ABC):
    """A pitch estimator, a source of harmonics and noise, and a filter that makes speech of it.

    A subclass is built as `cls(mel, **generator_conf)`, where `mel` is a `Mel`.

    Attributes:
        noise_channels: How many random numbers the source takes for each sample.
        context_frames: The filter's output depends on no frame further away than this.
    """

    noise_channels: int
    context_frames: int

    @abstractmethod
    def pitch(self, mel: Tensor) -> Tensor:
        """Estimate the pitch of (batch, frames, n_mels) in Hz, as (batch, frames)."""

    @abstractmethod
    def pitch_loss(self, mel: Tensor, f0: Tensor, voiced: Tensor) -> Tensor:
        """Return the pitch estimator's error against a tracker.

        Args:
            mel: (batch, frames, n_mels).
            f0: The tracker's pitch in Hz, (batch, frames). It is interpolated where there is none.
            voiced: Whether the tracker found a pitch, (batch, frames).
        """

    def source_pitch(self, f0: Tensor, voiced: Tensor) -> Tensor:
        """Return what a perfect `pitch` would give. The arguments are those of `pitch_loss`."""
        return f0

    def exactness_loss(self, mel: Tensor, exact: Tensor) -> Tensor:
        """Return the error of the part that tells true mels from others, if there is such a part.

        Args:
            mel: (batch, frames, n_mels).
            exact: One for mels that were measured on audio and otherwise zero, (batch, 1).
        """
        return mel.new_zeros(())

    @abstractmethod
    def forward(
        self, mel: Tensor, f0: Tensor, noise: Tensor, earlier_f0: Tensor | float = 0.0
    ) -> Tensor:
        """Make speech at a given pitch.

        Args:
            mel: (batch, frames, n_mels).
            f0: The pitch in Hz, (batch, frames).
            noise: Standard normal noise, (batch, frames * hop, noise_channels).
            earlier_f0: The sum of the pitch over all earlier frames, which sets the phase.

        Returns:
            (batch, frames * hop).
        """
