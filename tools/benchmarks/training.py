"""Benchmarks of a training step, and of its most expensive parts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.timing import race, speech
from espnet_cisbwe.chaos import lyapunov_exponents
from espnet_cisbwe.dsp.dtw import align
from espnet_cisbwe.ssi.aligned_loss import Frames, aligned_loss

# A batch of the published config holds 16 crops of half a second.
_BATCH = 16
_CROP_SAMPLES = 8000
_FS = 16000
# These are the defaults of the Lyapunov critic, MRLD.
_WINDOWS = (64, 128, 256, 512, 1024)
_DIMENSION = 4
_HORIZON = 4
_THEILER = 8
_DISTANCE_FLOOR = 1e-4


def _lyapunov_by_distance_matrix(wave: Tensor, window: int) -> Tensor:
    """Compute Lyapunov exponents in the obvious way, from the distances of all pairs."""
    vectors = wave.unfold(1, window, window).flatten(0, 1).unfold(1, _DIMENSION, 1)
    now = vectors[:, :-_HORIZON]
    later = vectors[:, _HORIZON:]
    time = torch.arange(now.shape[1], device=wave.device)
    too_close_in_time = (time - time[:, None]).abs() <= _THEILER
    nearest, index = torch.cdist(now, now).masked_fill(too_close_in_time, torch.inf).min(2)
    neighbours_later = later.gather(1, index[..., None].expand(-1, -1, _DIMENSION))
    parted = (later - neighbours_later).norm(dim=2)
    growth = (parted + _DISTANCE_FLOOR) / (nearest + _DISTANCE_FLOOR)
    return growth.log().mean(1) / _HORIZON


def lyapunov_contenders(device: str) -> tuple[Callable[[], None], Callable[[], None]]:
    """Return our Lyapunov features of a batch, and the obvious way to them, with gradients."""
    wave = torch.tensor(speech(_BATCH * _CROP_SAMPLES / _FS, _FS), device=device)
    wave = wave.view(_BATCH, _CROP_SAMPLES).requires_grad_()

    def with_gradient(feature: Callable[[Tensor, int], Tensor]) -> None:
        torch.stack([feature(wave, window).sum() for window in _WINDOWS]).sum().backward()

    ours = partial(with_gradient, lyapunov_exponents)
    return ours, partial(with_gradient, _lyapunov_by_distance_matrix)


def lyapunov(scratch: Path) -> None:
    """Time our Lyapunov features against the obvious way to compute them."""
    ours, theirs = lyapunov_contenders("cpu")
    contenders = {"Lyapunov features and gradient, 16 x 8000": ours, "distance matrix": theirs}
    race(contenders, rehearse=True)


def training_step(scratch: Path) -> None:
    """Time a step of the published model against one of AP-BWE, the model that it improves on."""
    # Imported late: it brings in ESPnet's tasks.
    from benchmarks.models import Training

    ours = Training("bwe/cisbwe_16k").step
    theirs = Training("bwe/ap_bwe_16k").step
    race({"published training step, batch 16": ours, "AP-BWE with its critics": theirs}, rounds=3)


def dtw_loss(scratch: Path) -> None:
    """Time the silent speech loss against differentiating each take's whole cost matrix."""
    takes = 32
    shortest = 258  # These many frames last 3 s.
    longest = 861  # These many last 10 s.
    phone_weight = 0.5

    torch.manual_seed(0)
    spoken = torch.randint(shortest, longest + 1, (takes,))
    mouthed = torch.randint(shortest, longest + 1, (takes,))
    mel = torch.randn(takes, longest, 80).log_softmax(2).requires_grad_()
    phones = torch.randn(takes, longest, 30).log_softmax(2).requires_grad_()
    true_mel = torch.randn(takes, longest, 80)
    labels = torch.randint(30, (takes, longest))

    def ours() -> None:
        predicted = Frames(mel, phones, mouthed)
        target = Frames(true_mel, labels, spoken)
        loss, _ = aligned_loss(predicted, target, torch.ones(takes), phone_weight)
        loss.backward()

    def one_at_a_time() -> None:
        losses = []
        for take, (take_mel, take_phones) in enumerate(zip(mel, phones, strict=True)):
            predictions = int(mouthed[take])
            targets = int(spoken[take])
            distance = torch.cdist(take_mel[:predictions], true_mel[take, :targets])
            cost = distance - phone_weight * take_phones[:predictions, labels[take, :targets]]
            path = align(cost.detach().T.numpy().copy())
            losses.append(cost[path, torch.arange(targets)].sum())
        (torch.stack(losses).sum() / spoken.sum()).backward()

    race(
        {
            "aligned loss and gradient, 32 takes": ours,
            "full cost matrices, one by one": one_at_a_time,
        }
    )
