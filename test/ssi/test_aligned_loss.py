import numpy as np
import pytest
import torch

from espnet_cisbwe.dsp.dtw import align
from espnet_cisbwe.ssi.aligned_loss import Frames, aligned_loss, pair_frames


def align_by_loop(cost):
    total = np.full(cost.shape, np.inf)
    total[0, 0] = 0
    for t, p in np.ndindex(cost.shape):
        if t and p:
            total[t, p] = cost[t, p] + min(total[t - 1, p], total[t, p - 1], total[t - 1, p - 1])
    chosen = [0] * len(cost)
    t, p = np.subtract(cost.shape, 1)
    while t and p:
        chosen[t] = p
        t, p = min([(t - 1, p), (t, p - 1), (t - 1, p - 1)], key=total.__getitem__)
    return chosen


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1), (9, 30), (30, 9)])
def test_dtw_equals_a_loop_even_on_ties(shape):
    cost = np.random.default_rng(0).integers(3, size=shape).astype("f4")
    assert list(align(cost.copy())) == align_by_loop(cost)


def test_loss_and_gradient_equal_one_take_at_a_time():
    torch.manual_seed(0)
    mel = torch.randn(3, 30, 5, requires_grad=True)
    logits = torch.randn(3, 30, 4, requires_grad=True)
    predicted = Frames(mel, logits.log_softmax(2), torch.tensor([30, 12, 20]))
    target = Frames(
        torch.randn(3, 25, 5), torch.randint(-1, 4, (3, 25)), torch.tensor([17, 25, 20])
    )
    silent = torch.tensor([1, 1, 0])
    total = 0
    for i in range(3):
        t = target.lengths[i]
        p = predicted.lengths[i]
        labels = target.phones[i, :t]
        cost = (target.mel[i, :t, None] - mel[i, :p]).norm(dim=2)
        cost = cost - 0.5 * predicted.phones[i, :p, labels].T * (labels >= 0)[:, None]
        path = align_by_loop(cost.detach().numpy()) if silent[i] else range(t)
        total += cost[range(t), path].sum()
    expected = total / target.lengths.sum()
    loss, _ = aligned_loss(predicted, target, pair_frames(predicted, target, silent, 0.5), 0.5)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        torch.autograd.grad(loss, [mel, logits], retain_graph=True),
        torch.autograd.grad(expected, [mel, logits]),
    )
