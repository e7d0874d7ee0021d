import numpy as np
import pytest
import torch

from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.muon import Muon, orthogonalise
from espnet_cisbwe.layers.running import over_recent_frames
from espnet_cisbwe.layers.stft import StreamingSTFT, vorbis_window


def test_the_past_is_found_by_name_whatever_the_order_of_the_calls():
    first = History()
    first.of("a").delay("x", torch.full((1, 1), 1.0), 1)
    first.of("b").delay("x", torch.full((1, 1), 2.0), 1)
    second = History(first.kept)
    assert second.of("b").delay("x", torch.zeros(1, 1), 1) == 2
    assert second.of("a").delay("x", torch.zeros(1, 1), 1) == 1
    with pytest.raises(ValueError, match=r"a\.x"):
        second.of("a").delay("x", torch.zeros(1, 1), 1)


@pytest.mark.parametrize(("combine", "reduce"), [(torch.add, np.sum), (torch.maximum, np.max)])
def test_running_statistics_equal_a_loop_in_any_blocks(combine, reduce):
    x = torch.rand(1, 40, generator=torch.Generator().manual_seed(0))
    expected = [reduce(x[0, max(0, end - 8) : end].numpy()) for end in range(1, 41)]
    found = []
    history = History()
    for block in x.split([3, 1, 20, 16], 1):
        found += over_recent_frames(combine, block, 8, history)[0].tolist()
        history = History(history.kept)
    assert found == pytest.approx(expected, rel=1e-5)


def test_the_streaming_stft_gives_its_input_back_one_hop_late():
    stft = StreamingSTFT(vorbis_window(320))
    hops = torch.randn(2, 9, 160)
    history = History()
    torch.testing.assert_close(stft.inverse(stft(hops, history), history)[:, 1:], hops[:, :-1])


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_their_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalise(matrix[None])[0] @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-4, rtol=0)
    assert inner.diag().min() > 0.6 and inner.diag().max() < 1.25


def test_muon_equals_torchs_own_for_a_matrix_and_adam_for_a_bias():
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(32, 24), torch.nn.Linear(32, 24)
    theirs.load_state_dict(ours.state_dict())
    start = ours.weight.detach().clone()
    settings = {"lr": 0.01, "weight_decay": 0.1}
    optimisers = [
        Muon(ours.parameters(), betas=(0.9, 0.98), **settings),
        torch.optim.Muon([theirs.weight], momentum=0.9, adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.Adam([theirs.bias], lr=0.01, betas=(0.9, 0.98)),
    ]
    for _ in range(5):
        x, y = torch.randn(64, 32), torch.randn(64, 24)
        for layer in ours, theirs:
            layer.zero_grad()
            (layer(x) - y).square().mean().backward()
        for optimiser in optimisers:
            optimiser.step()
    # torch's computes in bfloat16.
    assert (ours.weight - theirs.weight).norm() < 0.05 * (theirs.weight - start).norm()
    torch.testing.assert_close(ours.bias, theirs.bias, atol=1e-3, rtol=0)
