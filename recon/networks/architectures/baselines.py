"""The networks that the two papers compare with. Each is trained for one object.

We have only what the two papers say of them, so depths, widths and activations are our assumptions.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calibration.errors import DataError
from recon.networks.design import Design, Tensors


class FullyConnected(nn.Module):
    """From the light at the surface nodes to the source at every node, in a fixed order: MFCNN, or IPS."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        layers: list[nn.Module] = []
        for pair in pairwise((design.surface_nodes, *design.widths)):
            layers += [nn.Linear(*pair), nn.ReLU()]
            if design.architecture == "ips":
                layers.append(nn.Dropout(0.1))
        self.layers = nn.Sequential(*layers, nn.Linear(design.widths[-1], design.nodes), nn.LeakyReLU(0.01))

    def forward(self, batch: Tensors) -> Tensors:
        light, skin = batch["inputs"].unbind(-1)
        at_surface = light[:, skin[0] > 0]
        if (at_surface.shape[1], light.shape[1]) != (self.design.surface_nodes, self.design.nodes):
            raise DataError(f"{self.design.architecture} works only on the one object that it was trained for")
        return {"source": self.layers(at_surface).float()}


def _convolutions(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, width, 3, padding=1), nn.SiLU(), nn.Conv3d(width, width, 3, padding=1), nn.SiLU()
    )


class FusionStep(nn.Module):
    """Upsampling in two ways at once, joined to the skip through squeeze-and-excitation weights."""

    def __init__(self, low: int, high: int) -> None:
        super().__init__()
        self.learned = nn.ConvTranspose3d(low, high, 2, stride=2)
        self.plain = nn.Conv3d(low, high, 1)
        self.excite = nn.Sequential(nn.Linear(2 * high, high), nn.ReLU(), nn.Linear(high, 2 * high), nn.Sigmoid())
        self.refine = _convolutions(2 * high, high)

    def forward(self, low: Tensor, skip: Tensor) -> Tensor:
        larger = self.learned(low) + functional.interpolate(self.plain(low), scale_factor=2)
        joined = torch.cat([larger[:, :, : skip.shape[2], : skip.shape[3], : skip.shape[4]], skip], dim=1)
        return self.refine(joined * self.excite(joined.mean((2, 3, 4)))[..., None, None, None])


class UhrDeepFmt(nn.Module):
    """A 3D encoder and decoder with dual sampling and fused skips."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        inputs = (len(design.channels), *(2 * width for width in design.widths[:-1]))
        self.down = nn.ModuleList(_convolutions(*pair) for pair in zip(inputs, design.widths, strict=True))
        self.up = nn.ModuleList(FusionStep(*pair) for pair in pairwise(design.widths[::-1]))
        self.source = nn.Conv3d(design.widths[0], 1, 1)

    def forward(self, batch: Tensors) -> Tensors:
        scales = [self.down[0](batch["inputs"].movedim(-1, 1))]
        for encode in self.down[1:]:
            even = functional.pad(scales[-1], [pad for length in scales[-1].shape[:1:-1] for pad in (0, length % 2)])
            mean = functional.avg_pool3d(even.float(), 2).to(even.dtype)
            scales.append(encode(torch.cat([functional.max_pool3d(even, 2), mean], dim=1)))
        volume = scales.pop()
        for step in self.up:
            volume = step(volume, scales.pop())
        # Linear, since a sigmoid saturates at zero before it has learned: nearly all voxels are dark.
        return {"source": self.source(volume)[:, 0].float() * batch["inside"]}
