"""The silent speech network: one encoder a stream, summed, under shared heads."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.ssi.augmentation import seen_side
from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME
from espnet_cisbwe.ssi.encoders import ENCODERS
from espnet_cisbwe.ssi.streams import Preparation

# Scaled EMG is limited softly to this many times its typical size.
_EMG_LIMIT = 20.0


class Outputs(NamedTuple):
    """Each (batch, frames, ...): normalised mels; log-probabilities of phones and CTC units."""

    mel: Tensor
    phones: Tensor | None
    units: Tensor | None


class SilentSpeechNetwork(nn.Module):
    """Takes prepared but unscaled streams: the training statistics are among its buffers."""

    emg_scale: Tensor
    mel_mean: Tensor
    mel_scale: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.preparation = settings = Preparation(config)
        self.video_alignment = config.get("video_alignment", "after")
        if self.video_alignment not in ("before", "after"):
            raise InputError(f"video_alignment is {self.video_alignment!r}, not before or after")
        self.encoders = nn.ModuleDict()
        if name := config.get("emg_encoder"):
            conf = config.get("emg_encoder_conf")
            self.encoders["emg"] = ENCODERS.build(name, conf, settings.emg.channels)
        if name := config.get("video_encoder"):
            conf = config.get("video_encoder_conf")
            self.encoders["video"] = ENCODERS.build(name, conf, seen_side(settings.video.size))
        if not self.encoders:
            raise InputError("the config names neither an emg_encoder nor a video_encoder")

        width, *others = (int(encoder.width) for encoder in self.encoders.values())  # type: ignore[arg-type]
        self.video_projection = nn.Linear(others[0], width) if others else nn.Identity()
        self.mel_head = nn.Linear(width, settings.mel.n_mels)
        self.phone_head, self.unit_head = (
            nn.Linear(width, len(config[key])) if config.get(key) else None
            for key in ("phones", "units")
        )
        channels = settings.emg.channels if "emg" in settings.streams else 0
        self.register_buffer("emg_scale", torch.ones(channels))
        self.register_buffer("mel_mean", torch.zeros(settings.mel.n_mels))
        self.register_buffer("mel_scale", torch.ones(()))

    def forward(
        self,
        streams: Mapping[str, tuple[Tensor, Tensor]],
        frames: Tensor,
        present: Mapping[str, Tensor] | None = None,
    ) -> Outputs:
        """Args:
        streams: For `emg`, `video` or both, a padded batch and its lengths.
        frames: Mel frames to predict, (batch,).
        present: For each stream, (batch,): False where it is to be ignored.
        """
        parts = []
        for name, (x, lengths) in streams.items():
            if self.training:
                encoded = self._encode(name, x, lengths, frames)
            else:
                # One at a time: neither BatchNorm's shift nor every ESPnet's cgMLP heeds padding.
                rows = zip(x[:, None], lengths[:, None], frames[:, None], strict=True)
                singles = [self._encode(name, row[:, :n], n, count)[0] for row, n, count in rows]
                encoded = pad_sequence(singles, batch_first=True)
            parts.append(encoded * present[name][:, None, None] if present else encoded)
        hidden = sum(parts[1:], parts[0])
        phones, units = (
            head(hidden).float().log_softmax(-1) if head else None
            for head in (self.phone_head, self.unit_head)
        )
        return Outputs(self.mel_head(hidden).float(), phones, units)

    def _encode(self, name: str, x: Tensor, lengths: Tensor, frames: Tensor) -> Tensor:
        encoder, most = self.encoders[name], int(frames.max())
        if name == "emg":
            x = x[:, : SAMPLES_PER_FRAME * most]
            return encoder(_EMG_LIMIT * torch.tanh(x / self.emg_scale / _EMG_LIMIT), frames)
        x = (x[:, : int(lengths.max())] / 250 - 0.421) / 0.165  # As the published encoder expects.
        # By time, because no whole number of repeats fits: 30 fps would need 2.871.
        ratio = self.preparation.video.fps / self.preparation.mel.frame_rate
        shown = (torch.arange(most, device=x.device) * ratio).long().minimum(lengths[:, None] - 1)
        rows = torch.arange(len(x), device=x.device)[:, None]
        if self.video_alignment == "before":
            return self.video_projection(encoder(x[rows, shown], frames))
        return self.video_projection(encoder(x, lengths))[rows, shown]
