"""The second step of synthesis, which makes the mel spectrogram of words that are already read.

The mel head has to hedge between every sound that a frame might be, and so it blurs them. This
step is told which sound each frame is. It also draws the harmonics of one pitch, where the mel
head averages those of many.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.dsp.windows import overlapping
from espnet_cisbwe.ssi.encoders.dilated import DilatedStack, EndToEnd
from espnet_cisbwe.ssi.harmonics import Harmonics
from espnet_cisbwe.ssi.phones import UNLABELLED
from espnet_cisbwe.vocoder.mel import Mel

_FRAMES_PER_STEP = 2
_LABEL_SIZE = 48
# Besides its label, a frame is told how far it is through that label, and how long that lasts.
_TIMING_SIZE = 2
# The labels of this many frames (0.37 s) or more count as equally long. Most are pauses.
_LONGEST_RUN = 32
# False hints come in stretches of this many frames (0.19 s), which is about a syllable.
_FALSE_HINT_FRAMES = 16
# The predicted pitch is averaged over this many frames, as a jittery voice sounds hoarse.
_PITCH_FRAMES = 5
# A long recording is drawn in windows of 47 s, so that memory stays bounded.
_WINDOW_FRAMES = 4096


def _timing(labels: Tensor) -> Tensor:
    """Describe each frame's place in its run of equal labels (frames,), as (frames, 2)."""
    _, run, lengths = labels.unique_consecutive(return_inverse=True, return_counts=True)
    starts = lengths.cumsum(0) - lengths
    place = torch.arange(len(labels), device=labels.device) - starts[run]
    progress = (place + 0.5) / lengths[run]
    return torch.stack([4 * progress - 2, lengths[run].clamp(max=_LONGEST_RUN).log()], dim=1)


def _smoothed(frames: Tensor) -> Tensor:
    """Remove from (frames, size) the flutter that comes of making frames in pairs."""
    padded = torch.cat([frames[:1], frames, frames[-1:]])
    return (padded[:-2] + 2 * frames + padded[2:]) / 4


class GuidedMel(nn.Module):
    """Makes a mel spectrogram from each frame's label, and a hint from the encoders.

    The hint carries what the labels do not, such as loudness. But the encoders are far surer of
    the training takes than they will be of new ones. So the hint is narrow, and in training it
    is often false, which teaches this step to believe the labels when the two disagree.

    Args:
        mel: The settings of the mel spectrogram.
        classes: The number of labels.
        inputs: The size of the encoders' vectors.
        width: The size of the vectors in the convolutions.
        dilations: For each convolution, the distance between the steps that it reads.
        hint_size: How many numbers a frame's hint has.
        false_hints: The share of the hints that training takes from another moment.
        share: The share of each batch's takes that trains this step. It learns faster than the
            encoders do, so it need not see them all.
    """

    def __init__(
        self,
        mel: Mel,
        classes: int,
        inputs: int,
        width: int = 128,
        dilations: Sequence[int] = (1, 2, 4, 1),
        hint_size: int = 8,
        false_hints: float = 0.5,
        share: float = 0.25,
    ) -> None:
        super().__init__()
        if not (0 < share <= 1 and 0 <= false_hints <= 1):
            raise ValueError("share and false_hints must lie between 0 and 1, and share above 0")
        self.false_hints = false_hints
        self.share = share
        self.harmonics = Harmonics(mel)
        self.labels = nn.Embedding(classes, _LABEL_SIZE)
        self.hint = nn.Sequential(nn.Linear(inputs, hint_size), nn.Tanh())
        frame_size = _LABEL_SIZE + _TIMING_SIZE + hint_size
        self.stack = DilatedStack(_FRAMES_PER_STEP * frame_size, width, dilations, dropout=0)
        # Each frame has an outline, the depth of the ripple in each band, and a pitch.
        self._sizes = [mel.n_mels, mel.n_mels, 1]
        self.output = nn.Linear(width, _FRAMES_PER_STEP * sum(self._sizes))

    def forward(self, labels: Tensor, hints: Tensor) -> Tensor:
        """Make the normalised log-mels of one recording, (frames, n_mels).

        Args:
            labels: The class of each frame, (frames,).
            hints: What `hint` made of the encoders' vectors, (frames, hint_size).
        """
        inputs = self._inputs(labels, hints)
        context = _FRAMES_PER_STEP * (self.stack.reach + _PITCH_FRAMES)
        mels = []
        for seen, kept in overlapping(len(labels), _WINDOW_FRAMES, context):
            frames = torch.tensor([seen.stop - seen.start])
            outputs = _smoothed(self._run(inputs[None, seen], frames)[0])
            outline, depth, pitch = outputs.split(self._sizes, 1)
            steady = F.avg_pool1d(
                pitch.T, _PITCH_FRAMES, 1, _PITCH_FRAMES // 2, count_include_pad=False
            )
            mels.append((outline + depth * self.harmonics(steady[0]))[kept])
        return torch.cat(mels)

    def loss(self, labels: Tensor, encoded: Tensor, mel: Tensor, frames: Tensor) -> Tensor:
        """Compute the mean error of the labelled frames of a batch, in their mels and pitch.

        Args:
            labels: The true classes, (batch, frames). Padding is `UNLABELLED`.
            encoded: The encoders' vectors for those frames, (batch, frames, inputs).
            mel: The true normalised log-mels, (batch, frames, n_mels).
            frames: The frames in each take, (batch,).
        """
        if self.training:
            chosen = torch.randperm(len(frames))[: math.ceil(self.share * len(frames))]
            labels = labels[chosen]
            encoded = encoded[chosen]
            mel = mel[chosen]
            frames = frames[chosen]
        hints = self.hint(encoded)
        if self.training:
            hints = self._falsified(hints)
        inputs = self._inputs(labels.flatten(), hints.flatten(0, 1)).unflatten(0, labels.shape)
        outputs = self._run(inputs, frames)
        labelled = labels != UNLABELLED
        outline, depth, pitch = outputs[labelled[:, : outputs.shape[1]]].split(self._sizes, 1)

        # The ripple is drawn at the true pitch, or it would be learnt as shallow as an average.
        target = mel[labelled]
        true_pitch, strength = self.harmonics.find(target)
        mel_errors = (outline + depth * self.harmonics(true_pitch) - target).abs().mean(1)
        pitch_errors = (pitch[:, 0] - true_pitch).abs() * strength.clamp(max=1) ** 2
        return (mel_errors + pitch_errors).sum() / max(1, len(target))

    def _inputs(self, labels: Tensor, hints: Tensor) -> Tensor:
        """Join what is known of each frame, from (frames,) and (frames, hint_size)."""
        embedded = self.labels(labels.clamp(min=0))
        return torch.cat([embedded, _timing(labels), hints], dim=1)

    def _run(self, inputs: Tensor, frames: Tensor) -> Tensor:
        """Map (batch, frames, size) to each frame's outline, depths and pitch, side by side."""
        takes = EndToEnd(frames, _FRAMES_PER_STEP, self.training)
        steps = takes.join(inputs).unflatten(1, (-1, _FRAMES_PER_STEP)).flatten(2)
        return takes.split(self.output(self.stack(steps)))

    def _falsified(self, hints: Tensor) -> Tensor:
        """Replace stretches of (batch, frames, hint_size) with those of another moment."""
        batch, frames, _ = hints.shape
        stretch = torch.arange(frames, device=hints.device) // _FALSE_HINT_FRAMES
        draws = torch.rand(batch, int(stretch[-1]) + 1, 1, device=hints.device)
        elsewhere = hints.roll((1, _FALSE_HINT_FRAMES), dims=(0, 1))
        return torch.where(draws[:, stretch] < self.false_hints, elsewhere, hints)
