"""One step of training: draw a batch, descend, and update the moving average. On a GPU it replays as a CUDA graph."""

import copy
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from midtone.research.training.batches import Batch
from midtone.research.training.recipe import Optimiser

_EAGER_STEPS = 3  # which fill the caches and the optimiser's state before a graph is captured


def rate_at(step: int, plan: Optimiser) -> float:
    """The share of the full rate for the step that follows `step` finished ones."""
    progress = step / plan.steps
    shares = {
        "constant": 1.0,
        "cosine": 0.505 + 0.495 * math.cos(math.pi * progress),
        "halving": 0.5 ** sum(progress >= halving for halving in plan.halvings),
    }
    return shares[plan.schedule] * min(1, (step + 1) / (plan.warmup or 1))


class Learner:
    def __init__(
        self, network: nn.Module, objective: nn.Module, draw: Callable[[], Batch], plan: Optimiser, graphed: bool
    ) -> None:
        self.network, self.objective, self.draw, self.plan = network, objective, draw, plan
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self._trained = {name: value for name, value in network.named_parameters() if value.requires_grad}
        device = next(network.parameters()).device
        # These change from step to step, so they are tensors, which a captured graph reads afresh.
        self._rate, self._forget, self.total = (torch.zeros((), device=device) for _ in range(3))
        values = self._trained.values()
        groups = [
            {"params": [value for value in values if value.ndim in (2, 4)], "weight_decay": plan.decay},
            {"params": [value for value in values if value.ndim not in (2, 4)], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(groups, self._rate, plan.betas, fused=True, capturable=graphed)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._until_capture = _EAGER_STEPS if graphed else math.inf

    def _descend(self) -> None:
        self.optimiser.zero_grad()
        loss = self.objective(self.draw()).loss
        loss.backward()
        used = [value for value in self._trained.values() if value.grad is not None]
        for value in used:
            if value.grad is not None and value.grad.stride() != value.stride():  # the fused kernel needs one layout
                value.grad = torch.empty_like(value).copy_(value.grad)
        norm = nn.utils.get_total_norm([value.grad for value in used if value.grad is not None], foreach=True)
        # The fused optimiser divides by this scale and skips a step that overflowed, with no trip to the host.
        scale = (norm / self.plan.clip).clamp(min=1) if self.plan.clip else torch.ones_like(norm)
        vars(self.optimiser).update(grad_scale=scale, found_inf=(~norm.isfinite()).float())
        self.optimiser.step()
        with torch.no_grad():
            averages, current = (list[Tensor](each.parameters()) for each in (self.average, self.network))
            torch._foreach_add_(averages, torch._foreach_mul(torch._foreach_sub(current, averages), self._forget))
            self.total += loss.nan_to_num(0, 0, 0)

    def step(self, done: int, rate: float) -> None:
        self._rate.fill_(rate * rate_at(done, self.plan))
        self._forget.fill_(max(1 - self.plan.average, 9 / (10 + done)))  # a short run must not keep its first weights
        if self._until_capture == 0:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._descend()
        self._until_capture -= 1
        self._graph.replay() if self._graph else self._descend()

    def state(self) -> dict[str, Tensor]:
        state = {"total": self.total}
        state |= {f"network/{name}": value for name, value in self.network.state_dict().items()}
        state |= {f"average/{name}": value for name, value in self.average.state_dict().items()}
        for name, parameter in self._trained.items():
            state |= {f"optimiser/{name}/{key}": value for key, value in self.optimiser.state[parameter].items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        self.total.copy_(state["total"])
        self.network.load_state_dict(section(state, "network"))
        self.average.load_state_dict(section(state, "average"))
        for name, parameter in self._trained.items():
            for key, value in section(state, f"optimiser/{name}").items():
                like = parameter if value.ndim else self.total
                self.optimiser.state[parameter][key] = torch.empty_like(like).copy_(value)


def section(state: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    return {key.removeprefix(f"{name}/"): value for key, value in state.items() if key.startswith(f"{name}/")}
