"""Adam, as in both papers. The shipped designs use Muon for their hidden matrices, which learns in fewer steps."""

import torch
from torch import nn

from recon.networks.design import Design, Tensors

WEIGHT_DECAY = 0.02
MOST_GRADIENT = 2.0
LAPLACIAN_RATE = 0.03  # its 28 numbers have far to go


class Optimiser:
    def __init__(self, design: Design, network: nn.Module, learning_rate: float) -> None:
        named = dict(network.named_parameters())
        laplacian = [named.pop(name) for name in list(named) if name.startswith("laplacian.")]
        self._clipped = list(named.values())
        self._hidden = [
            named.pop(name) for name, weights in list(named.items()) if design.heads and _is_hidden(weights)
        ]
        # Muon takes only matrices, so it is given views that share the convolutions' memory.
        self._matrices = [weights.detach().flatten(1) for weights in self._hidden]
        groups = [{"params": list(named.values()), "lr": learning_rate}, {"params": laplacian, "lr": LAPLACIAN_RATE}]
        self._parts: list[torch.optim.Optimizer] = [torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)]
        if self._hidden:
            self._parts.append(
                torch.optim.Muon(self._matrices, learning_rate, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
            )
        self._rates = [(group, group["lr"]) for part in self._parts for group in part.param_groups]

    def step(self, rate_factor: float) -> None:
        nn.utils.clip_grad_norm_(self._clipped, MOST_GRADIENT)
        for group, rate in self._rates:
            group["lr"] = rate * rate_factor
        for matrix, weights in zip(self._matrices, self._hidden, strict=True):
            matrix.grad, weights.grad = None if weights.grad is None else weights.grad.flatten(1), None
        for part in self._parts:
            part.step()
            part.zero_grad()

    def tensors(self) -> Tensors:
        return {
            f"{number}/{index}/{name}": values
            for number, part in enumerate(self._parts)
            for index, state in part.state_dict()["state"].items()
            for name, values in state.items()
        }

    def restore(self, tensors: Tensors) -> None:
        states = [part.state_dict() for part in self._parts]
        for key, values in tensors.items():
            number, index, name = key.split("/")
            states[int(number)]["state"].setdefault(int(index), {})[name] = values
        rates = [rate for _, rate in self._rates]
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
        self._rates = list(zip((group for part in self._parts for group in part.param_groups), rates, strict=True))


def _is_hidden(weights: torch.Tensor) -> bool:
    return weights.dim() > 1 and min(weights.flatten(1).shape) >= 32
