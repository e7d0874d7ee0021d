"""The silent speech network with its losses, in the form that ESPnet's trainer calls."""

from collections.abc import Mapping

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_espnet_model import AbsESPnetModel
from torch import Tensor
from torch.nn import functional as F

from espnet_cisbwe.ssi.aligned_loss import Frames, aligned_loss, pair_frames
from espnet_cisbwe.ssi.network import Outputs, SilentSpeechNetwork
from espnet_cisbwe.ssi.phones import CTC_BLANK


class SSIModel(AbsESPnetModel):
    """Computes the training loss of a silent speech network. `model_conf` sets its arguments.

    Args:
        network: The network to train.
        phone_weight: The weight of the phone loss, for a corpus with phone alignments.
        ctc_weight: The weight of the CTC loss on the text, for a corpus without them.
        stream_dropout: With two streams, the share of takes that go without each in training.
        bfloat16: Train the network in bfloat16, which is faster on hardware that has it.
    """

    def __init__(
        self,
        network: SilentSpeechNetwork,
        phone_weight: float = 2.5,
        ctc_weight: float = 2.5,
        stream_dropout: float = 0.0,
        bfloat16: bool = False,
    ) -> None:
        super().__init__()
        self.network = network
        self.phone_weight = phone_weight
        self.ctc_weight = ctc_weight
        self.stream_dropout = stream_dropout
        self.bfloat16 = bfloat16

    def forward(self, **batch: Tensor) -> tuple[Tensor, dict[str, Tensor], Tensor]:  # type: ignore[override]
        """Compute the loss of a batch.

        Args:
            batch: The examples of `SSIPreprocessor`, padded. ESPnet adds `x_lengths` for each
                sequence `x`.

        Returns:
            The loss, statistics for the log, and the number of takes.
        """
        frames = batch["frames"][:, 0]
        device = batch["mel"].device
        streams = {name: (batch[name], batch[f"{name}_lengths"]) for name in self.network.encoders}
        in_bfloat16 = self.training and (self.bfloat16 or torch.is_autocast_enabled(device.type))
        with torch.autocast(device.type, torch.bfloat16, enabled=in_bfloat16):
            outputs = self.network(streams, frames, self._draw_present(frames))
        with torch.autocast(device.type, enabled=False):
            loss, stats = self._loss(outputs, frames, batch)
        return force_gatherable((loss, {"loss": loss.detach(), **stats}, len(frames)), device)

    def collect_feats(self, **batch: Tensor) -> dict[str, Tensor]:
        """Return nothing to ESPnet, because the recipe's stage 4 gathers the statistics."""
        return {}

    def _draw_present(self, frames: Tensor) -> Mapping[str, Tensor] | None:
        """Choose which takes keep each stream, as (batch,) booleans. None means all of them."""
        if not self.training or len(self.network.encoders) < 2:
            return None
        # Both streams use opposite ends of one draw, so that a take never loses both.
        draw = torch.rand(len(frames), device=frames.device)
        return {"emg": draw >= self.stream_dropout, "video": draw < 1 - self.stream_dropout}

    def _loss(
        self, outputs: Outputs, frames: Tensor, batch: Mapping[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        target_mel = (batch["mel"] - self.network.mel_mean) / self.network.mel_scale
        predicted = Frames(outputs.mel, outputs.phones, frames)
        target = Frames(target_mel, batch["phones"], batch["mel_lengths"])
        pairs = pair_frames(predicted, target, batch["silent"][:, 0], self.phone_weight)
        loss, stats = aligned_loss(predicted, target, pairs, self.phone_weight)
        if self.network.guided_mel is not None:
            # The guided step works in the target's timing, and does not train the encoders.
            takes = torch.arange(len(pairs), device=pairs.device)[:, None]
            encoded = outputs.encoded.detach()[takes, pairs]
            guided = self.network.guided_mel.loss(
                batch["phones"], encoded, target_mel, target.lengths
            )
            loss = loss + guided
            stats["guided_mel"] = guided.detach()
        if outputs.units is not None:
            # The preprocessor put a blank before each transcript.
            units = batch["units"][:, 1:]
            ctc = _ctc_loss(outputs.units, frames, units, batch["units_lengths"] - 1)
            loss = loss + self.ctc_weight * ctc
            stats["ctc"] = ctc.detach()
        return loss, stats


def _ctc_loss(scores: Tensor, frames: Tensor, units: Tensor, counts: Tensor) -> Tensor:
    """Compute the mean CTC loss of a text unit, over the takes that have a transcript.

    Args:
        scores: Log-probabilities, (batch, frames, vocabulary).
        frames: The frames in each take, (batch,).
        units: The transcripts, (batch, units), padded with negative numbers.
        counts: The units in each transcript, (batch,).
    """
    losses = F.ctc_loss(
        scores.transpose(0, 1),
        units.clamp(min=0),
        frames,
        counts,
        blank=CTC_BLANK,
        reduction="none",
        zero_infinity=True,
    )
    has_transcript = counts > 0
    return torch.where(has_transcript, losses, 0).sum() / counts.sum().clamp(min=1)
