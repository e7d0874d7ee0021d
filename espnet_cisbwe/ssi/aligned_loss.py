"""The loss between predicted and target frames.

A silent take has no audio, so its target is another take in which the same words were spoken
aloud. The two differ in timing, and dynamic time warping (DTW) decides which predicted frame
is compared with each target frame. A voiced take is compared frame by frame.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from espnet_cisbwe.dsp.dtw import align
from espnet_cisbwe.ssi.phones import UNLABELLED


@dataclass
class Frames:
    """A padded batch of predicted frames, or of target frames.

    Attributes:
        mel: Normalised log-mels, (batch, frames, n_mels).
        phones: For a prediction, log-probabilities (batch, frames, phones), or None if the
            network has no phone head. For a target, labels (batch, frames).
        lengths: The frames in each take, (batch,).
    """

    mel: Tensor
    phones: Tensor | None
    lengths: Tensor


def _log_likelihood(log_probabilities: Tensor, labels: Tensor) -> Tensor:
    """Score every target label under every predicted frame.

    Args:
        log_probabilities: (predicted frames, phones).
        labels: (target frames,).

    Returns:
        (target frames, predicted frames), with zeros in the rows of unlabelled frames.
    """
    # UNLABELLED is -1, so it picks this row once the row has been put last.
    no_label = log_probabilities.new_zeros(1, len(log_probabilities))
    return torch.cat([log_probabilities.T, no_label])[labels]


def _costs(predicted: Frames, target: Frames, take: int, phone_weight: float) -> Tensor:
    """Return the loss of every possible pair in one take: (target frames, predicted frames)."""
    targets = int(target.lengths[take])
    predictions = int(predicted.lengths[take])
    cost = torch.cdist(target.mel[take, :targets], predicted.mel[take, :predictions])
    if predicted.phones is not None and target.phones is not None:
        likelihood = _log_likelihood(
            predicted.phones[take, :predictions], target.phones[take, :targets]
        )
        cost.sub_(likelihood, alpha=phone_weight)
    return cost


@torch.no_grad()
def pair_frames(predicted: Frames, target: Frames, silent: Tensor, phone_weight: float) -> Tensor:
    """Choose the predicted frame to compare with each target frame.

    Args:
        predicted: The network's output.
        target: The frames of the voiced takes.
        silent: Nonzero for each take that must be warped, (batch,).
        phone_weight: As for `aligned_loss`.

    Returns:
        Indices of predicted frames, (batch, target frames).
    """
    last_predicted = predicted.lengths.cpu()[:, None] - 1
    pairs = torch.arange(target.mel.shape[1]).minimum(last_predicted)

    # Each cost matrix is aligned on another thread while the next is computed.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        alignments = {}
        for take in silent.nonzero()[:, 0].tolist():
            cost = _costs(predicted, target, take, phone_weight)
            alignments[take] = pool.submit(align, cost.cpu().numpy())
    for take, alignment in alignments.items():
        path = torch.from_numpy(alignment.result())
        pairs[take, : len(path)] = path
    return pairs.to(target.mel.device)


def aligned_loss(
    predicted: Frames, target: Frames, pairs: Tensor, phone_weight: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """Compute the mean loss of a target frame: its mel distance, plus a phone term.

    Only the chosen pairs are differentiated, which is far cheaper than the matrix of all costs.

    Args:
        predicted: The network's output.
        target: The frames of the voiced takes.
        pairs: What `pair_frames` chose, (batch, target frames).
        phone_weight: The weight of the phones' cross-entropy beside the Euclidean mel distance.

    Returns:
        The loss, and statistics for the training log.
    """
    is_target = torch.arange(pairs.shape[1], device=pairs.device) < target.lengths[:, None]
    # These index the predicted frames of the whole batch, laid end to end.
    take_starts = torch.arange(len(pairs), device=pairs.device)[:, None] * predicted.mel.shape[1]
    chosen = (pairs + take_starts)[is_target]

    difference = predicted.mel.flatten(0, 1).index_select(0, chosen) - target.mel[is_target]
    loss = difference.norm(dim=1).mean()
    stats = {"mel_distance": loss.detach()}
    if predicted.phones is None or target.phones is None:
        return loss, stats

    scores = predicted.phones.flatten(0, 1).index_select(0, chosen)
    labels = target.phones[is_target]
    cross_entropy = F.nll_loss(scores, labels, ignore_index=UNLABELLED, reduction="sum")
    labelled = (labels != UNLABELLED).sum().clamp(min=1)
    stats["phone_accuracy"] = (scores.argmax(1) == labels).sum() / labelled
    return loss + phone_weight * cross_entropy / len(labels), stats
