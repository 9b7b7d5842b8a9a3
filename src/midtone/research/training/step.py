"""One training step: draw a batch, update the weights and their moving average. A GPU replays it as a CUDA graph."""

import copy
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from midtone.research.training.recipe import Optimiser

_EAGER_STEPS = 3  # warm-up, which fills the caches and the optimiser's state before a graph is captured


def schedule_factor(step: int, settings: Optimiser) -> float:
    """The factor on the learning rate after `step` finished steps.

    >>> schedule_factor(50, Optimiser(steps=100, rate=1e-3, schedule="halving"))
    0.25
    """
    progress = step / settings.steps
    shares = {
        "constant": 1.0,
        "cosine": 0.505 + 0.495 * math.cos(math.pi * progress),
        "halving": 0.5 ** sum(progress >= halving for halving in settings.halvings),
    }
    return shares[settings.schedule] * min(1, (step + 1) / (settings.warmup or 1))


class TrainingStep:
    """Holds the optimiser and `average`, the exponential moving average (EMA) of the network's weights."""

    def __init__(
        self, network: nn.Module, objective: nn.Module, draw: Callable[[], object], settings: Optimiser, graphed: bool
    ) -> None:
        self.network, self.objective, self.draw, self.settings = network, objective, draw, settings
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self._trainable = {name: value for name, value in network.named_parameters() if value.requires_grad}
        device = next(network.parameters()).device
        # These change from step to step, so they are tensors, which a captured graph reads afresh.
        self._rate, self._ema_weight, self.total = (torch.zeros((), device=device) for _ in range(3))
        values = self._trainable.values()
        groups = [
            {"params": [value for value in values if value.ndim in (2, 4)], "weight_decay": settings.decay},
            {"params": [value for value in values if value.ndim not in (2, 4)], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(groups, self._rate, settings.betas, fused=True, capturable=graphed)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._until_capture = _EAGER_STEPS if graphed else math.inf

    def _update(self) -> None:
        self.optimiser.zero_grad()
        loss = self.objective(self.draw()).loss
        loss.backward()
        used = [value for value in self._trainable.values() if value.grad is not None]
        for value in used:
            if value.grad is not None and value.grad.stride() != value.stride():  # the fused kernel needs one layout
                value.grad = torch.empty_like(value).copy_(value.grad)
        norm = nn.utils.get_total_norm([value.grad for value in used if value.grad is not None], foreach=True)
        # The fused optimiser divides by this scale and skips a step that overflowed, with no trip to the host.
        scale = (norm / self.settings.clip).clamp(min=1) if self.settings.clip else torch.ones_like(norm)
        vars(self.optimiser).update(grad_scale=scale, found_inf=(~norm.isfinite()).float())
        self.optimiser.step()
        with torch.no_grad():
            averages, current = (list[Tensor](each.parameters()) for each in (self.average, self.network))
            torch._foreach_add_(averages, torch._foreach_mul(torch._foreach_sub(current, averages), self._ema_weight))
            self.total += loss.nan_to_num(0, 0, 0)

    def step(self, done: int, rate: float) -> None:
        """Take the step that follows `done` finished ones. `rate` is the learning rate before the schedule."""
        self._rate.fill_(rate * schedule_factor(done, self.settings))
        self._ema_weight.fill_(max(1 - self.settings.average, 9 / (10 + done)))  # EMA warm-up
        if self._until_capture == 0:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._update()
        self._until_capture -= 1
        self._graph.replay() if self._graph else self._update()

    def state(self) -> dict[str, Tensor]:
        """Every tensor that `restore` needs, under its name in the checkpoint."""
        state = {"total": self.total}
        state |= {f"network/{name}": value for name, value in self.network.state_dict().items()}
        state |= {f"average/{name}": value for name, value in self.average.state_dict().items()}
        for name, parameter in self._trainable.items():
            state |= {f"optimiser/{name}/{key}": value for key, value in self.optimiser.state[parameter].items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        """Load what `state` returned."""
        self.total.copy_(state["total"])
        self.network.load_state_dict(section(state, "network"))
        self.average.load_state_dict(section(state, "average"))
        for name, parameter in self._trainable.items():
            for key, value in section(state, f"optimiser/{name}").items():
                like = parameter if value.ndim else self.total
                self.optimiser.state[parameter][key] = torch.empty_like(like).copy_(value)


def section(state: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    """The tensors whose keys start with `name/`, without that prefix."""
    return {key.removeprefix(f"{name}/"): value for key, value in state.items() if key.startswith(f"{name}/")}
