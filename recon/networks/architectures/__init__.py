"""The networks themselves. Each takes a batch made by `recon.networks.layouts` and answers for each of its cells."""

from collections.abc import Callable

from torch import nn

from recon.networks.architectures.baselines import FullyConnected, UhrDeepFmt
from recon.networks.architectures.gcrnet import GcrNet
from recon.networks.architectures.initialisation import keep_variance
from recon.networks.architectures.threedol import ThreeDol
from recon.networks.design import Design

ARCHITECTURES: dict[str, Callable[[Design], nn.Module]] = {
    "3dol": ThreeDol,
    "gcrnet": GcrNet,
    "mfcnn": FullyConnected,
    "ips": FullyConnected,
    "uhr-deepfmt": UhrDeepFmt,
}


def build_network(design: Design) -> nn.Module:
    network = ARCHITECTURES[design.architecture](design)
    if not design.heads:
        keep_variance(network)
    return network
