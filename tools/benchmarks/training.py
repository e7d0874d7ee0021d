"""The parts of a training step, and the whole of one."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.timing import ROOT, race, speech
from espnet_cisbwe.chaos import lyapunov_exponents
from espnet_cisbwe.dsp.dtw import align
from espnet_cisbwe.dsp.resample import through_rate
from espnet_cisbwe.ssi.aligned_loss import Frames, aligned_loss


def _lyapunov_by_distance_matrix(wave: Tensor, window: int) -> Tensor:
    vectors = wave.unfold(1, window, window).flatten(0, 1).unfold(1, 4, 1)
    now, later = vectors[:, :-4], vectors[:, 4:]
    time = torch.arange(now.shape[1])
    distances = torch.cdist(now, now).masked_fill((time - time[:, None]).abs() <= 8, torch.inf)
    nearest, index = distances.min(2)
    parted = (later - later.gather(1, index[..., None].expand(-1, -1, 4))).norm(dim=2)
    return ((parted + 1e-4) / (nearest + 1e-4)).log().mean(1) / 4


def lyapunov(scratch: Path) -> None:
    wave = torch.tensor(speech(8, 16000)).view(16, 8000).requires_grad_()

    def both_ways(feature: Callable[[Tensor, int], Tensor]) -> Callable[[], None]:
        windows = 64, 128, 256, 512, 1024
        return lambda: torch.stack([feature(wave, w).sum() for w in windows]).sum().backward()

    race(
        {
            "Lyapunov features and gradient, 16 x 8000": both_ways(lyapunov_exponents),
            "distance matrix": both_ways(_lyapunov_by_distance_matrix),
        }
    )


def _step(config: str) -> Callable[[], None]:
    """Both of GANTrainer's turns on a batch of 16 crops."""
    from espnet_cisbwe.tasks.bwe import BWETask

    args = BWETask.get_parser().parse_args(["--config", str(ROOT / "conf/bwe" / config)])
    model, wave = BWETask.build_model(args), speech(8, 16000)
    optimisers = BWETask.build_optimizers(args, model)
    batch = [torch.tensor(x).view(16, 8000) for x in (wave, through_rate(wave, 16000, 4000))]
    batch += [torch.full((16, 1), value) for value in (1914.0, 8000.0, 0.05)]

    def step() -> None:
        for generators_turn in False, True:
            turn = model(*batch, forward_generator=generators_turn)
            turn["loss"].backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), args.grad_clip)
            optimisers[turn["optim_idx"]].step()
            model.zero_grad()

    return step


def training_step(scratch: Path) -> None:
    ours, theirs = _step("cisbwe_16k.yaml"), _step("ap_bwe_16k.yaml")
    race({"published training step, batch 16": ours, "AP-BWE with its critics": theirs}, 3)


def dtw_loss(scratch: Path) -> None:
    torch.manual_seed(0)
    spoken, mouthed = torch.randint(258, 862, (2, 32))  # 3 to 10 s.
    mel, phones = (torch.randn(32, 861, n).log_softmax(2).requires_grad_() for n in (80, 30))
    true_mel, labels = torch.randn(32, 861, 80), torch.randint(30, (32, 861))

    def ours() -> None:
        frames = Frames(mel, phones, mouthed), Frames(true_mel, labels, spoken)
        aligned_loss(*frames, torch.ones(32), 0.5)[0].backward()

    def one_at_a_time() -> None:
        losses = []
        for x, scores, y, truth, p, t in zip(
            mel, phones, true_mel, labels, mouthed, spoken, strict=True
        ):
            cost = torch.cdist(x[:p], y[:t]) - 0.5 * scores[:p, truth[:t]]
            losses.append(cost[align(cost.detach().T.numpy().copy()), torch.arange(t)].sum())
        (torch.stack(losses).sum() / spoken.sum()).backward()

    race(
        {
            "aligned loss and gradient, 32 takes": ours,
            "full cost matrices, one by one": one_at_a_time,
        }
    )
