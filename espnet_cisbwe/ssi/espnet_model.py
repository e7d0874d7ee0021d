"""The silent speech network and its losses, as ESPnet's Trainer calls them."""

from collections.abc import Mapping

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_espnet_model import AbsESPnetModel
from torch import Tensor
from torch.nn import functional as F

from espnet_cisbwe.ssi.aligned_loss import Frames, aligned_loss
from espnet_cisbwe.ssi.network import SilentSpeechNetwork


class SSIModel(AbsESPnetModel):
    """Args:
    stream_dropout: With two streams, how often training goes without each.
    bfloat16: Run the network in bfloat16, which is faster on hardware that has it.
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
        self.network, self.phone_weight, self.ctc_weight = network, phone_weight, ctc_weight
        self.stream_dropout, self.bfloat16 = stream_dropout, bfloat16

    def forward(self, **batch: Tensor) -> tuple[Tensor, dict[str, Tensor], Tensor]:  # type: ignore[override]
        """Takes what `SSIPreprocessor` gives, padded, with `x_lengths` for each sequence."""
        frames, device = batch["frames"][:, 0], batch["mel"].device
        streams = {name: (batch[name], batch[f"{name}_lengths"]) for name in self.network.encoders}
        reduced = self.training and (self.bfloat16 or torch.is_autocast_enabled(device.type))
        with torch.autocast(device.type, torch.bfloat16, reduced):
            outputs = self.network(streams, frames, self._draw_present(frames))

        with torch.autocast(device.type, enabled=False):
            mel = (batch["mel"] - self.network.mel_mean) / self.network.mel_scale
            loss, stats = aligned_loss(
                Frames(outputs.mel, outputs.phones, frames),
                Frames(mel, batch["phones"], batch["mel_lengths"]),
                batch["silent"][:, 0],
                self.phone_weight,
            )
            if outputs.units is not None:
                ctc = self._ctc(
                    outputs.units, frames, batch["units"][:, 1:], batch["units_lengths"] - 1
                )
                loss, stats["ctc"] = loss + self.ctc_weight * ctc, ctc.detach()
        return force_gatherable((loss, {"loss": loss.detach(), **stats}, len(frames)), device)

    def collect_feats(self, **batch: Tensor) -> dict[str, Tensor]:
        return {}

    def _draw_present(self, like: Tensor) -> Mapping[str, Tensor] | None:
        if not self.training or len(self.network.encoders) < 2:
            return None
        draw = torch.rand(len(like), device=like.device)  # One draw, so never both are dropped.
        return {"emg": draw >= self.stream_dropout, "video": draw < 1 - self.stream_dropout}

    @staticmethod
    def _ctc(scores: Tensor, frames: Tensor, units: Tensor, counts: Tensor) -> Tensor:
        """Per unit, over the takes that have a transcript."""
        losses = F.ctc_loss(
            scores.transpose(0, 1),
            units.clamp(min=0),
            frames,
            counts,
            0,
            "none",
            zero_infinity=True,
        )
        return (losses * (counts > 0)).sum() / counts.sum().clamp(min=1)
