"""A training step that is recorded once as CUDA graphs, and then replayed.

A step against these critics is thousands of small kernels, which a GPU runs faster than Python
can launch them. A graph launches them all at once. Each turn has one, which computes the loss
and its gradients. The trainer is handed a loss whose backward pass only returns those gradients,
so clipping, the optimisers and distributed training all work as they do without graphs.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from espnet_cisbwe.critics.turns import AdversarialModel, Batch, Stats, turn_result
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.layers.precision import full_precision

# Before recording, the libraries must have chosen their algorithms and compiled their kernels.
_WARM_UP_STEPS = 2


class Outcome(NamedTuple):
    """What a turn computes: `gradients` holds one for each weight that it trains, by name."""

    loss: Tensor
    stats: Stats
    gradients: dict[str, Tensor]


Turn = Callable[[], Outcome]


def can_record(like: Tensor) -> bool:
    """Whether the device that `like` is on has graphs."""
    return like.is_cuda


def record(turns: Sequence[Turn]) -> list[Turn]:
    """Return a replay of each turn. They share memory, so they must be called in this order."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UP_STEPS):
            for turn in turns:
                turn()
    torch.cuda.current_stream().wait_stream(stream)
    pool = torch.cuda.graph_pool_handle()

    def replay_of(turn: Turn) -> Turn:
        graph = torch.cuda.CUDAGraph()
        # Other threads, such as those of distributed training, may go on using the GPU.
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            outcome = turn()

        def replay() -> Outcome:
            graph.replay()
            return outcome

        return replay

    return [replay_of(turn) for turn in turns]


class _KnownGradients(torch.autograd.Function):
    """Makes a loss depend on weights whose gradients have been computed already."""

    @staticmethod
    def forward(context: Any, outcome: Outcome, *weights: Tensor) -> Tensor:
        context.gradients = list(outcome.gradients.values())
        return outcome.loss.clone()

    @staticmethod
    def backward(context: Any, *scales: Tensor) -> tuple[Tensor | None, ...]:
        # The products are copies, which the next replay cannot overwrite.
        return None, *torch._foreach_mul(context.gradients, scales[0])


class _Losses(nn.Module):
    """A model's losses as a `forward`, which is all that `functional_call` can run."""

    def __init__(self, model: AdversarialModel, batch: Batch) -> None:
        super().__init__()
        self.model = model
        self.batch = batch
        self.step: Any = None

    def forward(self, generator_turn: bool) -> tuple[Tensor, Stats]:
        is_first_turn = self.step is None
        step = self.model.generate(self.batch) if is_first_turn else self.step
        self.step = step if is_first_turn else None
        return self.model.turn_loss(step, generator_turn)


class _RecordedStep:
    """The graphs of both turns, for batches of one shape."""

    def __init__(self, model: AdversarialModel, batch: Batch, generator_first: bool) -> None:
        self.batch = tuple(tensor.clone() for tensor in batch)
        self._losses = _Losses(model, self.batch)
        # These share the weights' memory but not their hooks, which must stay out of a graph.
        self._aliases = {
            name: weight.detach().requires_grad_()
            for name, weight in model.named_parameters()
            if weight.requires_grad
        }
        self.first, self.second = record(
            [lambda: self._compute(generator_first), lambda: self._compute(not generator_first)]
        )

    def _compute(self, generator_turn: bool) -> Outcome:
        # A cast that autocast remembered would be left out of the graph, and go stale.
        torch.clear_autocast_cache()
        aliases = {f"model.{name}": alias for name, alias in self._aliases.items()}
        loss, stats = torch.func.functional_call(self._losses, aliases, (generator_turn,))
        trained = {
            name: alias
            for name, alias in self._aliases.items()
            if name.startswith("adversary.") != generator_turn
        }
        with full_precision(loss):
            found = torch.autograd.grad(loss, list(trained.values()), allow_unused=True)
        gradients = {
            name: gradient
            for name, gradient in zip(trained, found, strict=True)
            if gradient is not None
        }
        stats = {name: value.detach() for name, value in stats.items()}
        return Outcome(loss.detach(), stats, gradients)


class RecordedTurns:
    """Takes a model's training turns by replaying them. Both turns of a batch must be taken."""

    def __init__(self, model: AdversarialModel) -> None:
        self._model = model
        self._weights: dict[str, nn.Parameter] = {}
        self._steps: dict[tuple[torch.Size, ...], _RecordedStep] = {}
        self._half_done: _RecordedStep | None = None

    def take_turn(self, batch: Batch, generator_turn: bool) -> dict[str, Any]:
        """Return what the model's own `take_turn` would."""
        if self._half_done:
            outcome = self._half_done.second()
            self._half_done = None
        else:
            self._half_done = self._step_for(batch, generator_turn)
            for recorded, given in zip(self._half_done.batch, batch, strict=True):
                recorded.copy_(given)
            outcome = self._half_done.first()
        weights = [self._weights[name] for name in outcome.gradients]
        loss = _KnownGradients.apply(outcome, *weights)
        return turn_result(loss, outcome.stats, len(batch[0]), generator_turn)

    def _step_for(self, batch: Batch, generator_first: bool) -> _RecordedStep:
        shapes = tuple(tensor.shape for tensor in batch)
        if shapes not in self._steps:
            device = batch[0].device.type
            in_float16 = torch.get_autocast_dtype(device) == torch.float16
            if in_float16 and torch.is_autocast_enabled(device):
                raise InputError(
                    "use_amp scales a loss after cuda_graphs has taken its gradient; "
                    "use --model_conf bfloat16=true instead, or --model_conf cuda_graphs=false"
                )
            self._weights = dict(self._model.named_parameters())
            self._steps[shapes] = _RecordedStep(self._model, batch, generator_first)
        return self._steps[shapes]
