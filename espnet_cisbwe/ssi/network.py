"""The silent speech network: an encoder for each stream, and heads that read their sum."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.ssi.augmentation import seen_side
from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME
from espnet_cisbwe.ssi.encoders import ENCODERS, Encoder
from espnet_cisbwe.ssi.guided_mel import GuidedMel
from espnet_cisbwe.ssi.streams import Preparation

# EMG is limited softly to this many standard deviations, so that a knock on an electrode
# cannot swamp the network.
_EMG_LIMIT = 20.0
# The published lip encoder was trained on pixels scaled by these numbers. Its divisor is
# indeed 250, not 255.
_PIXEL_DIVISOR = 250
_PIXEL_MEAN = 0.421
_PIXEL_DEVIATION = 0.165


class Outputs(NamedTuple):
    """What the network predicts. A head that the network lacks gives None.

    Attributes:
        mel: Normalised log-mels, (batch, frames, n_mels).
        phones: Log-probabilities of the phones, (batch, frames, phones).
        units: Log-probabilities of the text units for CTC, (batch, frames, units).
        encoded: The sum of the encoders' vectors, which the heads read, (batch, frames, width).
    """

    mel: Tensor
    phones: Tensor | None
    units: Tensor | None
    encoded: Tensor


class SilentSpeechNetwork(nn.Module):
    """Predicts mel spectrograms from EMG, video or both.

    It takes streams that are prepared but not scaled. The statistics of the training data are
    among its buffers, so that they are saved with the weights.

    Args:
        config: The training config, which names the encoders and lists the phones or units.

    Attributes:
        guided_mel: The step that makes sharper mels once the words are read, or None.
        emg_scale: Each EMG channel's usual standard deviation, (channels,).
        mel_mean: The mean of each mel band, (n_mels,).
        mel_scale: One standard deviation for all the mel bands.
    """

    emg_scale: Tensor
    mel_mean: Tensor
    mel_scale: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.preparation = Preparation(config)
        self.video_alignment = config.get("video_alignment", "after")
        if self.video_alignment not in ("before", "after"):
            raise InputError(f"video_alignment is {self.video_alignment!r}, not before or after")

        encoders = _build_encoders(config, self.preparation)
        self.encoders = nn.ModuleDict(encoders)
        width = encoders["emg"].width if "emg" in encoders else encoders["video"].width
        self.video_projection: nn.Module = nn.Identity()
        if "emg" in encoders and "video" in encoders:
            self.video_projection = nn.Linear(encoders["video"].width, width)

        n_mels = self.preparation.mel.n_mels
        self.mel_head = nn.Linear(width, n_mels)
        self.phone_head = _build_head(width, config.get("phones"))
        self.unit_head = _build_head(width, config.get("units"))
        self.guided_mel: GuidedMel | None = None
        # A model with no labels for its frames has nothing to be guided by.
        if config.get("guided_mel") and config.get("phones"):
            self.guided_mel = call_with_conf(
                GuidedMel,
                "guided_mel_conf",
                self.preparation.mel,
                len(config["phones"]),
                width,
                **(config.get("guided_mel_conf") or {}),
            )

        channels = self.preparation.emg.channels if "emg" in self.preparation.streams else 0
        self.register_buffer("emg_scale", torch.ones(channels))
        self.register_buffer("mel_mean", torch.zeros(n_mels))
        self.register_buffer("mel_scale", torch.ones(()))

    def forward(
        self,
        streams: Mapping[str, tuple[Tensor, Tensor]],
        frames: Tensor,
        present: Mapping[str, Tensor] | None = None,
    ) -> Outputs:
        """Predict the frames of a batch of takes.

        Args:
            streams: A padded batch and its lengths for `emg`, (batch, samples, channels), for
                `video`, (batch, video frames, side, side), or for both.
            frames: The mel frames to predict for each take, (batch,).
            present: For each stream, (batch,) booleans that are False where it is to be ignored.
        """
        parts = []
        for name, (stream, lengths) in streams.items():
            if self.training:
                encoded = self._encode(name, stream, lengths, frames)
            else:
                encoded = self._encode_one_by_one(name, stream, lengths, frames)
            if present:
                encoded = encoded * present[name][:, None, None]
            parts.append(encoded)
        hidden = sum(parts[1:], start=parts[0])
        return Outputs(
            mel=self.mel_head(hidden).float(),
            phones=_classify(self.phone_head, hidden),
            units=_classify(self.unit_head, hidden),
            encoded=hidden.float(),
        )

    def _encode_one_by_one(
        self, name: str, stream: Tensor, lengths: Tensor, frames: Tensor
    ) -> Tensor:
        """Encode each take without its padding, which some layers would let into the result."""
        encoded = []
        for take, length in enumerate(lengths.tolist()):
            row = slice(take, take + 1)
            encoded.append(self._encode(name, stream[row, :length], lengths[row], frames[row])[0])
        return pad_sequence(encoded, batch_first=True)

    def _encode(self, name: str, stream: Tensor, lengths: Tensor, frames: Tensor) -> Tensor:
        """Encode a batch of the stream `name` as (batch, mel frames, width)."""
        if name == "emg":
            return self._encode_emg(stream, frames)
        return self._encode_video(stream, lengths, frames)

    def _encode_emg(self, emg: Tensor, frames: Tensor) -> Tensor:
        scaled = emg[:, : SAMPLES_PER_FRAME * int(frames.max())] / self.emg_scale
        limited = _EMG_LIMIT * torch.tanh(scaled / _EMG_LIMIT)
        return self.encoders["emg"](limited, frames)

    def _encode_video(self, video: Tensor, lengths: Tensor, frames: Tensor) -> Tensor:
        video = video[:, : int(lengths.max())]
        video = (video / _PIXEL_DIVISOR - _PIXEL_MEAN) / _PIXEL_DEVIATION

        # Each mel frame takes the video frame that is showing at its time. A fixed number of
        # repeats would drift: at 30 frames a second it would have to be 2.871.
        ratio = self.preparation.video.fps / self.preparation.mel.frame_rate
        mel_frames = torch.arange(int(frames.max()), device=video.device)
        showing = (mel_frames * ratio).long().minimum(lengths[:, None] - 1)
        takes = torch.arange(len(video), device=video.device)[:, None]

        encoder = self.encoders["video"]
        if self.video_alignment == "before":
            return self.video_projection(encoder(video[takes, showing], frames))
        return self.video_projection(encoder(video, lengths))[takes, showing]


def _build_encoders(config: Config, preparation: Preparation) -> dict[str, Encoder]:
    """Build the encoders that the config names, by the name of their stream."""
    input_sizes = {"emg": preparation.emg.channels, "video": seen_side(preparation.video.size)}
    encoders = {}
    for stream, size in input_sizes.items():
        name = config.get(f"{stream}_encoder")
        if name:
            encoders[stream] = ENCODERS.build(name, config.get(f"{stream}_encoder_conf"), size)
    if not encoders:
        raise InputError("the config names neither an emg_encoder nor a video_encoder")
    return encoders


def _build_head(width: int, classes: Sequence[str] | None) -> nn.Linear | None:
    return nn.Linear(width, len(classes)) if classes else None


def _classify(head: nn.Linear | None, hidden: Tensor) -> Tensor | None:
    if head is None:
        return None
    return head(hidden).float().log_softmax(-1)
