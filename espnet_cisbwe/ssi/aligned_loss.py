"""The loss between predicted and target frames, warped for silent takes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from torch import Tensor

from espnet_cisbwe.dsp.dtw import align
from espnet_cisbwe.ssi.phones import UNLABELLED


@dataclass
class Frames:
    """A padded batch.

    Attributes:
        mel: (batch, frames, n_mels).
        phones: Log-probabilities (batch, frames, phones) if predicted; labels
            (batch, frames) if true; None with no phone head.
        lengths: (batch,).
    """

    mel: Tensor
    phones: Tensor | None
    lengths: Tensor


def _log_likelihood(log_probabilities: Tensor, labels: Tensor) -> Tensor:
    """Of every label (targets,) under every frame (frames, phones): (targets, frames)."""
    no_label = log_probabilities.new_zeros(1, len(log_probabilities))
    return torch.cat([log_probabilities.T, no_label])[labels]  # UNLABELLED picks the last row.


@torch.no_grad()
def pair_frames(predicted: Frames, target: Frames, silent: Tensor, phone_weight: float) -> Tensor:
    """For each target frame, the predicted frame to compare it with: (batch, frames)."""
    lengths = list(zip(target.lengths.tolist(), predicted.lengths.tolist(), strict=True))
    pairs = torch.arange(target.mel.shape[1]).minimum(predicted.lengths.cpu()[:, None] - 1)
    # Each cost matrix is aligned on another thread while the next is computed.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        paths = {}
        for i in silent.nonzero()[:, 0].tolist():
            targets, predictions = lengths[i]
            cost = torch.cdist(target.mel[i, :targets], predicted.mel[i, :predictions])
            if predicted.phones is not None and target.phones is not None:
                likelihood = _log_likelihood(
                    predicted.phones[i, :predictions], target.phones[i, :targets]
                )
                cost.sub_(likelihood, alpha=phone_weight)
            paths[i] = pool.submit(align, cost.cpu().numpy())
    for i, path in paths.items():
        pairs[i, : lengths[i][0]] = torch.from_numpy(path.result())
    return pairs.to(target.mel.device)


def aligned_loss(
    predicted: Frames, target: Frames, silent: Tensor, phone_weight: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """Euclidean mel distance plus `phone_weight` times cross-entropy, per target frame.

    Only the chosen pairs are differentiated, never the matrix of all costs.
    """
    pairs = pair_frames(predicted, target, silent, phone_weight)
    valid = torch.arange(pairs.shape[1], device=pairs.device) < target.lengths[:, None]
    offsets = torch.arange(len(pairs), device=pairs.device)[:, None] * predicted.mel.shape[1]
    chosen = (pairs + offsets)[valid]

    difference = predicted.mel.flatten(0, 1).index_select(0, chosen) - target.mel[valid]
    loss = difference.norm(dim=1).mean()
    stats = {"mel_distance": loss.detach()}
    if predicted.phones is not None and target.phones is not None:
        scores, labels = (
            predicted.phones.flatten(0, 1).index_select(0, chosen),
            target.phones[valid],
        )
        surprise = torch.nn.functional.nll_loss(
            scores, labels, ignore_index=UNLABELLED, reduction="sum"
        )
        loss = loss + phone_weight * surprise / len(labels)
        labelled = (labels != UNLABELLED).sum().clamp(min=1)
        stats["phone_accuracy"] = (scores.argmax(1) == labels).sum() / labelled
    return loss, stats
