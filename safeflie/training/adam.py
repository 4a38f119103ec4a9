"""torch's fused Adam, without `torch.optim.Optimizer`.

That class takes over a second to import its compiler, and its bookkeeping makes an update of PPO a fifth slower.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

_STATE = ("step", "exp_avg", "exp_avg_sq")


class Adam:
    def __init__(self, parameters: Iterable[Tensor], rate: float, eps: float = 1e-8) -> None:
        self.parameters, self.rate, self._eps = list(parameters), rate, eps
        self._state: Any = {
            name: [torch.zeros(() if name == "step" else each.shape) for each in self.parameters]
            for name in _STATE
        }

    def descend(self, loss: Tensor, longest: float | None = None) -> None:
        self.step([each.contiguous() for each in torch.autograd.grad(loss, self.parameters)], longest)

    def step(self, gradients: list[Tensor], longest: float | None = None) -> None:
        """A gradient whose norm is over `longest` is scaled down to it."""
        excess = None
        if longest is not None:
            excess = (torch.cat([each.view(-1) for each in gradients]).norm() / longest).clamp_(min=1)
        steps, means, squares = (self._state[name] for name in _STATE)
        usual: Any = {"amsgrad": False, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "maximize": False}
        with torch.no_grad():
            adam(
                self.parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                grad_scale=excess,
                lr=self.rate,
                eps=self._eps,
                **usual,
            )

    def state(self) -> dict[str, Tensor]:
        return {f"{index}.{name}": value for name in _STATE for index, value in enumerate(self._state[name])}

    def load_state(self, stored: Mapping[str, Tensor]) -> None:
        """A parameter that has no state in `stored` has never been stepped."""
        own = self.state()
        for key, value in stored.items():
            own[key].copy_(value.reshape_as(own[key]))
