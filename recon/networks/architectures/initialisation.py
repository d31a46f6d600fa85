"""First weights for the papers' designs and the baselines. From torch's own, the sparse light on the skin fades away
before it reaches the deep layers, and a short training learns nothing."""

import torch
from torch import nn

from recon.networks.architectures.baselines import UhrDeepFmt
from recon.networks.architectures.gcrnet import EdgeConv, GcrNet, Skipped
from recon.networks.architectures.threedol import Residual

RECTIFIED_GAIN = 2**0.5
BRANCH_GAIN = 0.3  # of a residual branch's last layer
ANSWER_GAIN = 0.01  # nearly all of a source map is zero


@torch.no_grad()
def keep_variance(network: nn.Module) -> None:
    """As He et al. do (ICCV 2015)."""
    if isinstance(network, UhrDeepFmt):
        _draw(network, RECTIFIED_GAIN)
        _draw(network.source, ANSWER_GAIN)
    if isinstance(network, GcrNet):
        _draw(network, 1)
        _draw(network.exit, ANSWER_GAIN)
    for part in network.modules():
        if isinstance(part, Residual):
            _draw(part.entry, 1)
            _draw(part.branch, RECTIFIED_GAIN)
            _draw(part.branch[-1], BRANCH_GAIN)
        if isinstance(part, Skipped) and isinstance(part.parts[-1], EdgeConv):
            _draw(part.parts[-1], BRANCH_GAIN)


def _draw(module: nn.Module, gain: float) -> None:
    for weights in module.parameters():
        is_bias = weights.dim() == 1
        weights.normal_(0, 0 if is_bias else gain / weights[0].numel() ** 0.5)
