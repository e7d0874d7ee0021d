"""The Muon optimiser, with Adam for the parameters that are not matrices.

Muon replaces each matrix's momentum by the nearest orthogonal matrix, so that weak
directions are learnt as fast as strong ones. torch's own version takes only matrices, and
computes in bfloat16, which most CPUs do very slowly.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

# The Newton-Schulz iteration of Jordan and others, which drives singular values towards one.
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
# The RMS of a typical Adam update. Matching it lets both share one learning rate.
_UPDATE_RMS = 0.2
_SMALLEST_SIDE = 16


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix (count, rows, columns) near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    linear, cubic, quintic = _COEFFICIENTS
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        x = torch.baddbmm(x, polynomial, x, beta=linear)
    return x


def _is_matrix(parameter: Tensor) -> bool:
    """Whether this is a linear layer or a full convolution, and not a bias or a depthwise one."""
    return parameter.dim() > 1 and min(parameter.shape[:2]) >= _SMALLEST_SIDE


class Muon(torch.optim.Optimizer):
    """Muon for matrices, with weight decay, and Adam for the rest, without it.

    Args:
        betas: The decay of the momentum, and that of Adam's mean square.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.98),
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # Matrices of one shape are orthogonalised together, which is much faster.
            by_shape = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                if _is_matrix(parameter):
                    by_shape[parameter.shape].append(parameter)
                else:
                    self._adam(parameter, parameter.grad, group)
            for parameters in by_shape.values():
                self._muon(parameters, group)

    def _running_mean(self, parameter: Tensor, name: str, value: Tensor, decay: float) -> Tensor:
        state = self.state[parameter]
        if name not in state:
            state[name] = torch.zeros_like(parameter)
        return state[name].lerp_(value, 1 - decay)

    def _adam(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        first, second = group["betas"]
        steps = self.state[parameter].get("steps", 0) + 1
        self.state[parameter]["steps"] = steps
        mean = self._running_mean(parameter, "mean", gradient, first)
        mean_square = self._running_mean(parameter, "mean_square", gradient.square(), second)
        start_correction = math.sqrt(1 - second**steps) / (1 - first**steps)
        parameter.addcdiv_(mean, mean_square.sqrt() + 1e-9, value=-group["lr"] * start_correction)

    def _muon(self, parameters: list[Any], group: dict[str, Any]) -> None:
        decay = group["betas"][0]
        directions = []
        for parameter in parameters:
            mean = self._running_mean(parameter, "mean", parameter.grad, decay)
            nesterov = parameter.grad.lerp(mean, decay)
            directions.append(nesterov.flatten(1))
        updates = orthogonalise(torch.stack(directions))
        step_size = group["lr"] * _UPDATE_RMS * math.sqrt(max(updates.shape[1:]))
        for parameter, update in zip(parameters, updates, strict=True):
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
            parameter.sub_(update.reshape(parameter.shape), alpha=step_size)
